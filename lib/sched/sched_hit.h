/* SPDX-License-Identifier: GPL-2.0-only */
/* What a hit of one of the scheduler's events says about tasks and CPUs. */
#pragma once

#include <kscope/intervals.h>

/* One of the SCHED_STATE_* bits, or 0. */
u8 sched_states_read(const struct sched_states *states, u64 prev_state);

enum sched_action { SCHED_HIT_OTHER, SCHED_HIT_WAKE, SCHED_HIT_MIGRATE, SCHED_HIT_SWITCH };

/* What an event does not say is -1. */
struct sched_hit {
	enum sched_action action;
	pid_t tids[2]; /* whom it is about; for a switch, the outgoing and the incoming task */
	int to_cpu, from_cpu;
	int state; /* the outgoing task's */
};

/* Where each event that was met has those fields. */
struct sched_layouts {
	struct hash by_event;
};

void sched_layouts_init(struct sched_layouts *layouts);
void sched_layouts_free(struct sched_layouts *layouts);

/* For a sample of any event. */
struct sched_hit sched_hit_read(struct sched_layouts *layouts, const struct sample *sample);
