/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Makes intervals of the scheduler's tracepoints, or of perf's switch records. Where the kernel
 * omitted a switch, the time between its neighbours is left out.
 */
#pragma once

#include <kscope/intervals.h>
#include "target/members.h"

/* Further ones have no intervals until some of these exit. */
#define TRACKER_MAX_THREADS (1 << 18)

struct tracker;

struct tracker_config {
	struct machine *machine;
	int nr_cpus;
	/* A task target's threads; else NULL. */
	const struct members *members;
	bool unrelated; /* every task's switches are seen, and the others' intervals are wanted too */
	bool only_runs;
	bool launched; /* none of the threads is running at the start */
	/* Only some threads are seen to leave a CPU, so a CPU's silence says nothing. */
	bool one_sided;
	u64 start_ns;
	interval_fn *emit;
	void *arg;
};

struct tracker *tracker_new(void);
/* Takes NULL. */
void tracker_free(struct tracker *tracker);

/*
 * @event is sched_switch, one of the wake-ups, sched_process_exec, or a clock, with or without
 * sampling.switches. A sched_switch with a filter supplements one without: it brings a stack.
 */
void tracker_add_event(struct tracker *tracker, const struct event *event);
void tracker_start(struct tracker *tracker, const struct tracker_config *config);

/* Right after that: a thread is in this state, unless it turns out to have been running. */
void tracker_presume(struct tracker *tracker, const struct interval *interval);
/* For a sample of any event. A clock's tick gives its thread's run so far. */
void tracker_take(struct tracker *tracker, const struct sample *sample);
void tracker_lose(struct tracker *tracker, const struct loss *loss);
/* Gives every interval that is under way, up to @now_ns. @end is END_PENDING or END_STOP. */
void tracker_flush(struct tracker *tracker, u64 now_ns, enum interval_end end);

/* Shows @see each of those as it stands, without any effect. */
void tracker_list(const struct tracker *tracker, interval_fn *see, void *arg);
void tracker_hold_stacks(const struct tracker *tracker, struct stacks *stacks);

struct tracker_counts {
	u64 switches; /* of tracepoints */
	u64 missed;   /* that must have happened, by what came later */
	u64 refused;  /* events of threads beyond TRACKER_MAX_THREADS */
};

struct tracker_counts tracker_counts(const struct tracker *tracker);
