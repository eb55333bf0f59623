// SPDX-License-Identifier: GPL-2.0-only
/* arm64's headers do not list the 32-bit system calls, but the newest have one number everywhere. */
#include <asm/unistd.h>

#include "arch/arch.h"

const char *arch_compat_syscall_name(s64 number)
{
	return number >= __NR_pidfd_send_signal ? arch_syscall_name(number) : NULL;
}
