/* SPDX-License-Identifier: GPL-2.0-only */
/* What a processor's calls look like, to a probe at a function's entry or return. */
#pragma once

#include "arch/instruction.h"
#include "arch/unwind.h"

#if defined(__x86_64__)
#define ARCH_CALL_PUSHES_BYTES 8
#elif defined(__aarch64__)
#define ARCH_CALL_PUSHES_BYTES 0
#endif

#define ARCH_CALL_MAX_BYTES 7

/* Offsets in struct pt_regs. The second has the return address or, if calls push it, its place. */
extern const unsigned int arch_pt_regs_pc, arch_pt_regs_link, arch_pt_regs_sp;

/* For tracefs: the return address at an entry or a return instruction, and just after the latter. */
extern const char arch_link_operand[], arch_used_link_operand[];

/* Where Go keeps the running goroutine. */
extern const struct probe_register arch_goroutine;
/* Some of the registers that a C function gives back as it found them. */
#define ARCH_NR_PRESERVED 4
extern const struct probe_register arch_preserved[ARCH_NR_PRESERVED];

struct arch_dumped_register {
	const char *name;
	const char *operand; /* for tracefs */
};

/* Those that a person wants to see of a call, ended by {}. */
#define ARCH_MAX_DUMPED_REGISTERS 11
extern const struct arch_dumped_register arch_dumped_registers[];

/* From a sample's arch_sample_mask registers and its copy of the stack; 0 if that is too short. */
u64 arch_entry_return_address(const u64 *registers, const void *stack, size_t stack_bytes);
/* Whether the ARCH_CALL_MAX_BYTES of @code can end in a call. */
bool arch_ends_in_call(const u8 *code);

/*
 * A Go function opens by checking its stack, and starts again once that has grown or the goroutine
 * has been preempted. Returns the length of that check, after which no stack has been used; else 0.
 */
#define ARCH_GO_CHECK_MAX_BYTES 32
size_t arch_go_check_bytes(const u8 *code);
