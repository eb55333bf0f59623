/* SPDX-License-Identifier: GPL-2.0-only */
/* Shared by the detail*.c files only. */
#pragma once

#include "aggregate/detail/detail.h"
#include "sched/sched_hit.h"

/* An outlier, and the room for the copies of its samples. */
struct waiting {
	struct outlier outlier;
	char *room;
	size_t room_bytes;
};

/* Who came onto a CPU at its last switch. */
struct occupant {
	pid_t tid;
	u64 since_ns; /* 0 if that is not known */
};

struct detail {
	struct detail_config config;
	struct history *history;
	struct sched_layouts layouts;
	u64 newest_ns;
	VEC(struct occupant) occupants; /* by CPU */
	struct hash threads;		/* for SAME_PID: those of the outlier's processes */

	/* Outlier N is in waiting[(N - 1) % DETAIL_MAX_WAITING]. */
	struct waiting *waiting;
	u64 nr_outliers, nr_told;
};

static inline u64 earlier_by(u64 time_ns, u64 span_ns)
{
	return time_ns - MIN(time_ns, span_ns);
}

/* detail_story.c */
void detail_tell(struct detail *detail, const struct outlier *outlier);

/* detail_select.c: which events matter to one outlier. What is not compared is -1. */
struct selection {
	struct detail *detail;
	u64 key;
	int cpus[2];
	pid_t pids[2], tids[2];

	pid_t task;   /* the one that is followed */
	int task_cpu; /* -1 while it sleeps */
};

void selection_init(struct selection *selection, struct detail *detail,
		    const struct outlier *outlier);
/* Each takes the outlier's events in order, and sets @change. */
void selection_pass_start(struct selection *selection, const struct sample *start,
			  enum task_change *change);
bool selection_takes(struct selection *selection, const struct sample *sample,
		     enum task_change *change);
