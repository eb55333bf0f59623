// SPDX-License-Identifier: GPL-2.0-only
#include "arch/syscall_abi.h"

#define TS_COMPAT 0x2

const struct arch_syscall_abi arch_syscall_abi = {
	.number = "orig_ax",
	.arguments = { "di", "si", "dx", "r10", "r8", "r9" },
	.compat_arguments = { "bx", "cx", "dx", "si", "di", "bp" },
	.compat_flags = "thread_info.status",
	.compat_mask = TS_COMPAT,
};
