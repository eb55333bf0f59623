/* SPDX-License-Identifier: GPL-2.0-only */
/* A sleeping thread's stack does not change, so it can be read without stopping the thread. */
#pragma once

#include <kscope/machine.h>
#include <kscope/stack.h>

struct sleeper_state {
	struct thread thread;
	u64 pc, sp, fp, link; /* as it entered the kernel */
	const u64 *kernel;
	size_t nr_kernel;
};

/* Its user half needs ptrace permission, and is left out if `sp` is 0. */
stack_id sleeper_stack(struct machine *machine, const struct sleeper_state *state);
