/* SPDX-License-Identifier: GPL-2.0-only */
/* Stops a tracee at its program's entry point, when the dynamic linker has done its work. */
#pragma once

#include <kscope/base.h>

struct entry_trap {
	u64 address; /* 0 if there is none */
	unsigned long original;
};

/* In each of these, @pid is in a ptrace stop. This one is for its exec, and fails on 32-bit code. */
bool entry_trap_set(pid_t pid, struct entry_trap *trap);
/* Whether it stopped for the trap's SIGILL, which must not be delivered. */
bool entry_trap_sprang(pid_t pid, const struct entry_trap *trap);
/* Whether that signal is raised, and will be its next stop. */
bool entry_trap_is_springing(pid_t pid, const struct entry_trap *trap);
void entry_trap_remove(pid_t pid, const struct entry_trap *trap);

/* The same for a task that will not stop, as one that waits for a disk. */
void entry_trap_remove_unstopped(pid_t pid, const struct entry_trap *trap);
