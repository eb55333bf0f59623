/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * For a profiler with an `interval` hook. From `open`, it says how much it needs to know of its
 * threads' time, and gets the producer that can tell: see sched/interval.h.
 */
#pragma once

#include "core/prof_dev.h"
#include "sched/cause.h"

struct switch_request {
	const char *name;
	struct sampling sampling; /* a clock or counter with `switches`; a file's own stands in */
	bool only_runs;
};

/*
 * When threads are on a CPU and off it. This needs no privilege. A file may give it as intervals,
 * switch records or tracepoints; if it has none, this fails with -ENOENT.
 */
int prof_dev_watch_switches(struct prof_dev *dev, const struct switch_request *request,
			    struct error *err);

struct wait_request {
	const struct causes *causes;
	u64 frequency_hz;

	/* Results. */
	struct event *ticks; /* samples of the running threads; NULL if a file has none */
	bool knows_causes;   /* if not, the file has only the scheduler's tracepoints */
};

/*
 * Also what a task target's waits are for, who ended them, and what such wakers did. Live, this
 * loads BPF programs.
 */
int prof_dev_watch_waits(struct prof_dev *dev, struct wait_request *request, struct error *err);
/* After that, at the end: how often the target reclaimed memory at a cgroup's limit, if known. */
u64 prof_dev_reclaims(struct prof_dev *dev);

/* Makes intervals of one of the profiler's own events too. sched/tracker.h says which will do. */
void prof_dev_track(struct prof_dev *dev, const struct event *event);
/* From `start`: the state that a tracked thread is in, unless it turns out to have been running. */
void prof_dev_presume(struct prof_dev *dev, const struct interval *interval);

/* One more than the highest CPU that an interval or a sample may have, after hotplug too. */
int prof_dev_cpus_end(const struct prof_dev *dev);

/* Whether --input has intervals. */
bool prof_dev_has_intervals(const struct prof_dev *dev);
/*
 * For a pairing plan on such a file: adds their event. Each interval is then two hits, which come
 * together once it has ended. One that outlasts the run is only the first.
 */
int prof_dev_pair_intervals(struct prof_dev *dev, struct event **event, struct error *err);
