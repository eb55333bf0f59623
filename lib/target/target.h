/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns the command line into a struct target. */
#pragma once

#include <kscope/options.h>

/*
 * The first that is given wins: -p, -t, the launched @command (or 0), --cgroups. -C narrows only
 * the last, or the whole machine. Call target_free() even if this fails.
 */
int target_resolve(struct target *target, const struct target_options *options, pid_t command,
		   struct error *err);
void target_free(struct target *target);
/* Fills in `unwatched`. */
void target_find_unwatched(struct target *target);

/* Whether a thread's events are to be copied by the kernel to the tasks that it creates. */
static inline bool target_inherits(const struct target *target)
{
	return target->follow && !target->ptrace;
}
