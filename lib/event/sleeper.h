/* SPDX-License-Identifier: GPL-2.0-only */
/* A sleeping thread's stack does not change, so it can be read without stopping the thread. */
#pragma once

#include "event/machine.h"
#include "stack/stacks.h"
#include "target/pids.h"

struct sleeper_state {
	struct thread thread;
	u64 pc, sp, fp, link; /* as it entered the kernel */
	const u64 *kernel;
	size_t nr_kernel;
};

/* Its user half needs ptrace permission. */
stack_id sleeper_stack(struct machine *machine, const struct sleeper_state *state);
/* The user half, by what /proc tells, which is no frame pointer. NO_STACK if the thread runs. */
stack_id sleeper_stack_from_proc(struct machine *machine, struct thread thread);
