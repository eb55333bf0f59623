// SPDX-License-Identifier: GPL-2.0-only
#include "arch/syscall_abi.h"

#define TIF_32BIT 22

const struct arch_syscall_abi arch_syscall_abi = {
	.number = "syscallno",
	.arguments = { "orig_x0", "regs[1]", "regs[2]", "regs[3]", "regs[4]", "regs[5]" },
	.compat_arguments = { "orig_x0", "regs[1]", "regs[2]", "regs[3]", "regs[4]", "regs[5]" },
	.compat_flags = "thread_info.flags",
	.compat_mask = 1U << TIF_32BIT,
};
