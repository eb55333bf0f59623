/* SPDX-License-Identifier: GPL-2.0-only */
/* A timer on each CPU, whose every tick reads the counters of the -e events. */
#pragma once

#include <kscope/counters.h>
#include <kscope/monitor.h>
#include <kscope/plan.h>

struct ticks {
	struct event_names names;
	size_t nr_events;
	int nr_cpus;
	/* What each event had gained at the last ticks_take*(). One more element is spare. */
	u64 *gains;

	struct counters *counters;
	u64 *taken;	  /* for each CPU, each event's total so far */
	bool *lacks_base; /* by CPU: with --from, what was counted before its first tick is unknown */
};

/* @timer has the period, and which ticks to keep. The device takes over its filter. */
int ticks_open(struct prof_dev *dev, struct ticks *ticks, const struct sampling *timer,
	       struct error *err);
void ticks_close(struct ticks *ticks);

/* Drops what came before. */
void ticks_start(struct ticks *ticks);
void ticks_take(struct ticks *ticks, const struct sample *tick);
/* Once the capture has stopped: what @cpu gained after its last tick. */
/* False in a replay, at any time but the recorded start and end. */
bool ticks_take_rest(struct ticks *ticks, int cpu);
void ticks_lost(struct prof_dev *dev, const struct loss *loss);
