// SPDX-License-Identifier: GPL-2.0-only
/* The names of the system calls on the newer architectures, for the files that those made. */
#define __ARCH_WANT_RENAMEAT
#define __ARCH_WANT_NEW_STAT
#define __ARCH_WANT_SET_GET_RLIMIT
#define __ARCH_WANT_SYS_CLONE3
#define __ARCH_WANT_MEMFD_SECRET
#include <asm-generic/unistd.h>

#include "arch/arch.h"

static const char *const names[] = {
#include "generic_syscall_names.h"
};

const char *arch_generic_syscall_name(s64 number)
{
	/* The newest calls have one number everywhere. */
	return (u64)number < ARRAY_SIZE(names) ? names[number] : arch_syscall_name(number);
}
