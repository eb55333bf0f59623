/* SPDX-License-Identifier: GPL-2.0-only */
/* What a hit of one of the scheduler's events says about tasks and CPUs. */
#pragma once

#include "base/hash.h"
#include "event/sample.h"

#define SCHED_SWITCH "sched:sched_switch"
#define SCHED_WAKING "sched:sched_waking"
#define SCHED_WAKEUP "sched:sched_wakeup"
#define SCHED_WAKEUP_NEW "sched:sched_wakeup_new"
#define SCHED_EXEC "sched:sched_process_exec"

/* Bits of sched_switch's prev_state, since Linux 4.14. A task that has none is still runnable. */
#define SCHED_STATE_LETTERS "SDTtXZPI"
#define SCHED_STATE_ALL 0xff
#define SCHED_STATE_INTERRUPTIBLE 0x01
#define SCHED_STATE_UNINTERRUPTIBLE 0x02
#define SCHED_STATE_STOPPED 0x0c
#define SCHED_STATE_DEAD 0x30
#define SCHED_STATE_SLEEPS (SCHED_STATE_ALL & ~SCHED_STATE_DEAD)
#define NR_SCHED_STATES 8

#define SCHED_STATE_TEST(mask) SCHED_STATE_TEST_(mask)
#define SCHED_STATE_TEST_(mask) "(prev_state & " #mask ")"

/* What a machine's sched_switch has for each of those bits; 0 for a state that it lacks. */
struct sched_states {
	u64 bits[NR_SCHED_STATES];
};

/* Without such an event, or its names for them, they are taken to be the usual ones. */
struct sched_states sched_states_find(const struct machine *machine);
/* One of the bits above, or 0. */
u8 sched_states_read(const struct sched_states *states, u64 prev_state);

/* Makes a task target also take the switches to its threads. */
void sched_watch_switch_in(struct event *sched_switch);
/* Makes it take every switch, since a thread's last run ends after it has left the target. */
void sched_watch_last_switch(struct event *sched_switch);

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
