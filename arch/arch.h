/* SPDX-License-Identifier: GPL-2.0-only */
/* What differs between processors. */
#pragma once

#include "base/util.h"

/* As uname has it. */
#ifdef __x86_64__
#define ARCH_MACHINE "x86_64"
#else
#define ARCH_MACHINE "aarch64"
#endif

/* A register that holds a function's argument at entry, or its result at return. */
struct arch_register {
	unsigned int perf_index; /* its bit in perf_event_attr.sample_regs_* */
	unsigned int pt_regs_offset;
};

#define ARCH_NR_ARGUMENTS 6
extern const struct arch_register arch_arguments[ARCH_NR_ARGUMENTS];
extern const struct arch_register arch_return_value;

/* No name below is longer. */
#define ARCH_NAME_MAX 39

/* By its bit in perf_event_attr.sample_regs_*; NULL past the general registers. */
const char *arch_register_name(unsigned int perf_index);

/* NULL if there is none. */
const char *arch_syscall_name(s64 number);
/* Likewise, for a 32-bit program. */
const char *arch_compat_syscall_name(s64 number);
/* Likewise, on the 64-bit architectures that share one table: arm64, RISC-V and LoongArch. */
const char *arch_generic_syscall_name(s64 number);
/* @isa is kvm_exit's: 1 for VMX, 2 for SVM, 3 for Arm. NULL if there is none. */
const char *arch_exit_reason(u64 isa, u64 reason);
