// SPDX-License-Identifier: GPL-2.0-only
/* Finds the system call behind a syscalls: event, which is named after the kernel's function. */
#include "arch/arch.h"
#include "arch/syscall_abi.h"

#define NUMBER_LIMIT 1024

static const struct {
	const char *function, *call;
} renamed[] = {
	{ "arm64_personality", "personality" },
	{ "fadvise64_64", "fadvise64" },
	{ "newfstat", "fstat" },
	{ "newlstat", "lstat" },
	{ "newstat", "stat" },
	{ "newuname", "uname" },
	{ "sendfile64", "sendfile" },
	{ "umount", "umount2" },
};

int arch_traced_syscall(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(renamed); i++)
		if (streq(name, renamed[i].function))
			name = renamed[i].call;
	for (int number = 0; number < NUMBER_LIMIT; number++)
		if (streq(name, arch_syscall_name(number) ?: ""))
			return number;
	return -ENOENT;
}
