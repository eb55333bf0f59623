/* SPDX-License-Identifier: GPL-2.0-only */
/* Where the kernel keeps a system call's number and arguments, in the names of its own types. */
#pragma once

#include <kscope/arch.h>

struct arch_syscall_abi {
	/* Members of struct pt_regs. The number is an int. */
	const char *number;
	const char *arguments[ARCH_NR_ARGUMENTS];
	const char *compat_arguments[ARCH_NR_ARGUMENTS];
	/* The member of struct task_struct, and the bit in it, that mark a 32-bit call. */
	const char *compat_flags;
	u32 compat_mask;
};

extern const struct arch_syscall_abi arch_syscall_abi;

/* The number of the call that syscalls:sys_enter_@name traces, or -ENOENT. */
int arch_traced_syscall(const char *name);
