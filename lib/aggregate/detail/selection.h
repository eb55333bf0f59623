/* SPDX-License-Identifier: GPL-2.0-only */
/* Which events matter to one outlier. */
#pragma once

#include <kscope/detail.h>
#include "sched/sched_hit.h"

struct history;

/* What the selections of all outliers share. */
struct selector {
	struct detail_config config;
	struct history *history;
	struct sched_layouts layouts;
	struct hash threads; /* for SAME_PID: those of the outlier's processes */
};

static inline u64 earlier_by(u64 time_ns, u64 span_ns)
{
	return time_ns - MIN(time_ns, span_ns);
}

/* What is not compared is -1. */
struct selection {
	struct selector *selector;
	u64 key;
	int cpus[2];
	pid_t pids[2], tids[2];

	pid_t task;   /* the one that is followed */
	int task_cpu; /* -1 while it sleeps */
};

void selection_init(struct selection *selection, struct selector *selector,
		    const struct outlier *outlier);
/* Each takes the outlier's events in order, and sets @change. */
void selection_pass_start(struct selection *selection, const struct sample *start,
			  enum task_change *change);
bool selection_takes(struct selection *selection, const struct sample *sample,
		     enum task_change *change);
