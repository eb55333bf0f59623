/* SPDX-License-Identifier: GPL-2.0-only */
/* An outlier, the lines that --detail shows of it, and what they are chosen by. */
#pragma once

#include "aggregate/detail/spec.h"
#include "aggregate/pairing.h"

struct outlier {
	u64 number; /* from 1 */
	u64 key;
	const struct sample *start, *end; /* no end if a loss came first */
	u64 end_ns;			  /* the end's time, or that of the loss */
	u64 after_ns;			  /* as much of that span as was seen */
};

enum detail_part { PART_BEFORE, PART_BETWEEN, PART_AFTER };

enum detail_kind {
	LINE_OPENING,
	LINE_CLOSING,
	LINE_START,
	LINE_END, /* without a sample if a loss came first */
	LINE_EVENT,
	LINE_HIDDEN,  /* `count` events */
	LINE_LOSS,    /* on `cpu`, until `to_ns` */
	LINE_DROPPED, /* from the history, until `to_ns` */
};

/* What an event does to the task that the outlier follows. */
enum task_change {
	TASK_UNCHANGED,
	TASK_WOKEN,
	TASK_MIGRATED,
	TASK_RUNNING,
	TASK_PREEMPTED,
	TASK_SLEEPING,
	TASK_WAITING, /* uninterruptibly */
	TASK_EXITED,
};

struct detail_line {
	enum detail_kind kind;
	enum detail_part part;
	u64 time_ns, to_ns;
	const struct sample *sample;
	u64 count;
	int cpu;
	/* With SAME_CPU. */
	enum task_change change;
	u64 ran_ns; /* how long the outgoing task of a switch had run; 0 if that is not known */
};

struct event_key {
	const struct event *event;
	struct expr *expr;
};

struct detail_config {
	struct detail_spec spec;
	size_t history_bytes;
	enum pair_keys pair_keys;
	/* For SAME_KEY. An event that is not here has its CPU or thread as the key, or none. */
	VEC(struct event_key) keys;
	struct comms *comms;
	bool all_tasks; /* an event without a filter misses no hit on a CPU that is watched */

	/* The time of the oldest pending start, or any earlier one; UINT64_MAX without one. */
	u64 (*oldest_start_ns)(void *arg);
	/* Gets each outlier's lines in turn. */
	void (*emit)(void *arg, const struct outlier *outlier, const struct detail_line *line);
	void *arg;
};
