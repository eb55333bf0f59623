/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Counters that are read together, into rows of counts.
 *
 * They belong to one sampled event, their anchor, and are opened wherever it is. Either the anchor
 * never fires and they are read on demand, or it leads their group and each sample reads them too.
 */
#pragma once

#include "base/hash.h"
#include "perf/evlists.h"

/* A group's reading has to fit in 16 KB. */
#define COUNTERS_MAX 1000

#define COUNTERS_READ_FORMAT                                                                   \
	(PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING | \
	 PERF_FORMAT_LOST)

/* What the kernel writes for that. The leader comes first. */
struct group_reading {
	u64 nr_members;
	u64 enabled_ns, running_ns;
	struct {
		u64 value, lost;
	} members[];
};

struct counter {
	unsigned int column; /* counters on different CPUs may share one */
	struct event *event; /* a tracepoint or probe, with its filter; or else: */
	struct encoding encoding;
	struct perf_cpu_map *cpus; /* NULL for all */
};

/* What one column has gained in one CPU or thread. */
struct count {
	u64 value;
	u64 enabled_ns, running_ns;
	bool supported;
};

struct counter_set;

struct counters {
	struct machine *machine;
	unsigned int nr_columns;
	struct sampling modes; /* only its exclude_* members count */
	bool led;	       /* the anchor's samples read them */
	bool by_thread;	       /* the rows are threads, not CPUs */

	VEC(struct counter) all;
	VEC(struct counter_set *) sets;
	struct hash rows; /* from an int to a struct count for each column */
	/* If set, the sets count whole CPUs, and this adds the target's part of that to the rows. */
	void (*fill_rows)(void *filler);
	void *filler;
	struct count *on_cpus; /* for that: what each column has gained on all of them */
};

struct counters *counters_new(struct machine *machine, unsigned int nr_columns);
void counters_free(struct counters *counters);
void counters_add(struct counters *counters, struct counter counter);

/* Adds to the rows what has been counted since the last call. */
void counters_read(struct counters *counters);
/* For counters that are led: each column's total in a sample that was taken on @cpu. */
void counters_decode(const struct counters *counters, int cpu, const struct group_reading *reading,
		     u64 *totals);

/* Whether the processor has it, and it got a turn in the time that it was wanted. */
static inline bool count_is_known(const struct count *count)
{
	return count->supported && (count->running_ns || !count->enabled_ns);
}

/* The part of the time for which it had a hardware counter, from 0 to 1. */
double count_coverage(const struct count *count);
/* The value, scaled up to the whole time. */
u64 count_estimate(const struct count *count);

/* The side of evlist.c: a set is the descriptors that go with one of the anchor's. */

/* A hardware counter that the processor lacks is left out, and one that does not fit takes turns. */
int counter_set_open(const struct subject *subject, const struct descriptor *anchor,
		     struct counter_set **result, struct error *err);
/* Adds to the rows, and returns how many of the anchor's samples were lost in all. */
u64 counter_set_read(struct counter_set *set);
/* -1 if @column has no counter on the set's CPU. */
int counter_set_fd(const struct counter_set *set, unsigned int column);
void counter_set_disable(struct counter_set *set);
void counter_set_free(struct counter_set *set);
