/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What differs between processors. The registers and calls are those of the one that kscope was
 * built for.
 */
#pragma once

#include <kscope/base.h>

/* ==== Registers ==== */

/* A register that holds a function's argument at entry, or its result at return. */
struct arch_register {
	unsigned int perf_index; /* its bit in perf_event_attr.sample_regs_* */
	unsigned int pt_regs_offset;
};

#define ARCH_NR_ARGUMENTS 6
extern const struct arch_register arch_arguments[ARCH_NR_ARGUMENTS];
extern const struct arch_register arch_return_value;
/* By its bit in perf_event_attr.sample_regs_*; NULL past the general registers. */
const char *arch_register_name(unsigned int perf_index);

/* What a register holds, plus a constant. */
struct register_sum {
	u8 perf_index;
	s64 addend;
};

/* ==== Calls and jumps, as a probe sees them ==== */

/* A register, as tracefs and as a BPF program read it. */
struct probe_register {
	char operand[8];
	unsigned int pt_regs_offset;
};

#define JUMP_NR_MASKS 3

/*
 * When a jump is taken. Each mask gives one bit of a number, which says whether the register has
 * any of the mask's bits. That number chooses a bit of `truth`, which is 0 if this cannot tell.
 */
struct jump_condition {
	u64 masks[JUMP_NR_MASKS];
	struct probe_register reg;
	u8 truth;
};

#define ARCH_CALL_MAX_BYTES 7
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
/* Whether the ARCH_CALL_MAX_BYTES of @code can end in a call. */
bool arch_ends_in_call(const u8 *code);

/* ==== Counters and guests ==== */

/* A clock that runs at the rate of the ref-cycles counter; always 0 if there is none. */
u64 arch_reference_clock(void);
/* Makes one atomic access across two cache lines. */
void arch_split_lock(void);

/* @isa is kvm_exit's: 1 for VMX, 2 for SVM, 3 for Arm. NULL if there is none. */
const char *arch_exit_reason(u64 isa, u64 reason);
