/* SPDX-License-Identifier: GPL-2.0-only */
/* Opens and reads the groups that <kscope/counters.h> describes. */
#pragma once

#include <linux/perf_event.h>

#include <kscope/counters.h>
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

struct counters *counters_new(struct machine *machine, unsigned int nr_columns);
void counters_free(struct counters *counters);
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
