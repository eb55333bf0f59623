/* SPDX-License-Identifier: GPL-2.0-only */
/* What a processor's calls look like, to a probe at a function's entry or return. */
#pragma once

#include <kscope/arch.h>

#if defined(__x86_64__)
#define ARCH_CALL_PUSHES_BYTES 8
#elif defined(__aarch64__)
#define ARCH_CALL_PUSHES_BYTES 0
#endif

/* Offsets in struct pt_regs. The second has the return address or, if calls push it, its place. */
extern const unsigned int arch_pt_regs_pc, arch_pt_regs_link, arch_pt_regs_sp;

/* For tracefs: the return address at an entry or a return instruction, and just after the latter. */
extern const char arch_link_operand[], arch_used_link_operand[];

/* Where Go keeps the running goroutine. */
extern const struct probe_register arch_goroutine;
/* From a sample's arch_sample_mask registers and its copy of the stack; 0 if that is too short. */
u64 arch_entry_return_address(const u64 *registers, const void *stack, size_t stack_bytes);

/*
 * A Go function opens by checking its stack, and starts again once that has grown or the goroutine
 * has been preempted. Returns the length of that check, after which no stack has been used; else 0.
 */
#define ARCH_GO_CHECK_MAX_BYTES 32
size_t arch_go_check_bytes(const u8 *code);
