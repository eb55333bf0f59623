/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Turns a thread's ticks and intervals into samples of all its time. Time off the CPU adds up,
 * however short each sleep, and every whole period of it is one sample.
 */
#pragma once

#include "base/hash.h"
#include "event/sample.h"
#include "export/profile.h"
#include "sched/interval.h"

/*
 * An off-CPU sample has the stack that went to sleep, if that is known. An on-CPU one has
 * NO_STACK if it stands for the time that threads ran between their last tick and their exit.
 */
typedef void wall_sample_fn(void *arg, struct profile_sample *sample);

struct wall_clock {
	struct hash by_tid;
	u64 period_ns;
	wall_sample_fn *emit;
	void *arg;
	bool ticks_by_cpu; /* and not by thread, so an exit cuts no period short */
	u64 unsampled_ns;  /* of threads that exited between two ticks */
};

void wall_clock_init(struct wall_clock *wall, u64 period_ns, wall_sample_fn *emit, void *arg);
void wall_clock_free(struct wall_clock *wall);

/* Give it the thread's run so far first. */
void wall_clock_add_tick(struct wall_clock *wall, const struct sample *sample);
void wall_clock_add_interval(struct wall_clock *wall, const struct interval *interval);
