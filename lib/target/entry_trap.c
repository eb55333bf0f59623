// SPDX-License-Identifier: GPL-2.0-only
#include "target/entry_trap.h"

#include <elf.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ptrace.h>

#include <kscope/machine.h>
#include "base/errand.h"

/* ud2 on x86-64, and udf on arm64. Unlike a breakpoint, it leaves the program counter on itself. */
#define UNDEFINED_INSTRUCTION 0x00000b0fUL
#define MAX_QUEUED 8

/* 0 for a 32-bit program. */
static u64 entry_point(pid_t pid)
{
	Elf64_auxv_t entries[64] = {};

	proc_read(pid, "auxv", (char *)entries, sizeof(entries));
	for (size_t i = 0; i < ARRAY_SIZE(entries); i++)
		if (entries[i].a_type == AT_ENTRY)
			return entries[i].a_un.a_val;
	return 0;
}

bool entry_trap_set(pid_t pid, struct entry_trap *trap)
{
	u64 address = entry_point(pid);

	errno = 0;
	*trap = (struct entry_trap){ .original = ptrace(PTRACE_PEEKTEXT, pid, address, NULL) };
	if (!errno && !ptrace(PTRACE_POKETEXT, pid, address,
			      (trap->original & ~0xffffffffUL) | UNDEFINED_INSTRUCTION))
		trap->address = address;
	return trap->address;
}

static bool is_from_trap(const siginfo_t *info, const struct entry_trap *trap)
{
	return trap->address && info->si_signo == SIGILL &&
	       (uintptr_t)info->si_addr == trap->address;
}

bool entry_trap_sprang(pid_t pid, const struct entry_trap *trap)
{
	siginfo_t info;

	return !ptrace(PTRACE_GETSIGINFO, pid, NULL, &info) && is_from_trap(&info, trap);
}

bool entry_trap_is_springing(pid_t pid, const struct entry_trap *trap)
{
	struct __ptrace_peeksiginfo_args range = { .nr = MAX_QUEUED };
	siginfo_t queued[MAX_QUEUED];

	for (long left = ptrace(PTRACE_PEEKSIGINFO, pid, &range, queued); left-- > 0;)
		if (is_from_trap(&queued[left], trap))
			return true;
	return false;
}

void entry_trap_remove(pid_t pid, const struct entry_trap *trap)
{
	if (trap->address)
		ptrace(PTRACE_POKETEXT, pid, trap->address, trap->original);
}

static s64 write_word(const struct errand *errand, char *path)
{
	__autoclose int fd = open(path, O_WRONLY | O_CLOEXEC);

	return pwrite(fd, &errand->flags, sizeof(errand->flags), errand->offset) < 0 ? -errno : 0;
}

void entry_trap_remove_unstopped(pid_t pid, const struct entry_trap *trap)
{
	__autofree char *path = xasprintf("/proc/%d/mem", pid);
	struct errand errand = { write_word, .place = { ERRAND_PROCESS, pid }, .fd = -1,
				 .offset = trap->address, .flags = trap->original };

	if (trap->address)
		errand_run(&errand, path, NULL);
}
