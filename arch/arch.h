/* SPDX-License-Identifier: GPL-2.0-only */
/* What differs between processors. */
#pragma once

#include <kscope/base.h>

/* As uname has it. */
#ifdef __x86_64__
#define ARCH_MACHINE "x86_64"
#else
#define ARCH_MACHINE "aarch64"
#endif
/* No name of a register, a system call or an exit's reason is longer. */
#define ARCH_NAME_MAX 39

/* NULL if there is none. */
const char *arch_syscall_name(s64 number);
/* Likewise, for a 32-bit program. */
const char *arch_compat_syscall_name(s64 number);
/* Likewise, on the 64-bit architectures that share one table: arm64, RISC-V and LoongArch. */
const char *arch_generic_syscall_name(s64 number);
