// SPDX-License-Identifier: GPL-2.0-only
/* The names of the 32-bit system calls. */
#include <asm/unistd_32.h>

#include "arch/arch.h"

static const char *const names[] = {
#include "compat_syscall_names.h"
};

const char *arch_compat_syscall_name(s64 number)
{
	/* The newest calls have one number everywhere. */
	return (u64)number < ARRAY_SIZE(names) ? names[number] : arch_syscall_name(number);
}
