/* SPDX-License-Identifier: GPL-2.0-only */
/* Makes samples of the scheduler's events from what bpf/waits_outlier.h kept of them. */
#pragma once

#include <kscope/intervals.h>
#include "bpf/waits.h"

/* By enum waits_event, as a list for -e. */
#define WAITS_EVENTS SCHED_SWITCH "," SCHED_WAKEUP "," SCHED_WAKEUP_NEW
#define WAITS_RECORD_BYTES 128

struct waits_sample {
	struct sample sample; /* points to the rest */
	char comm[COMM_BYTES];
	u64 record[WAITS_RECORD_BYTES / sizeof(u64)];
};

/* @events are those of WAITS_EVENTS. Fails if their records cannot be made. */
int waits_hit_check(struct event *const *events, struct error *err);
/* The sample lacks its time and its stack. */
void waits_hit_to_sample(const struct waits_hit *hit, struct event *const *events,
			 struct waits_sample *result);
