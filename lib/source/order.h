/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Merges the rings of every device by time, without copying a record.
 *
 * A pass notes each ring's head, reads the heads again, and delivers oldest first until every
 * noted head is reached. Whatever caused a record was written before it, so it is seen by the
 * second reading and delivered first. Only records that were being written at the same moment on
 * different CPUs, or nested on one, can be late.
 */
#pragma once

#include <linux/perf_event.h>

#include "perf/ring.h"

struct order_input {
	struct ring ring;
	/* @time_ns is the record's own, unless it had to be fixed. */
	void (*consume)(struct order_input *input, const struct perf_event_header *record,
			u64 time_ns);
	/* The ring ran dry after being full. A loss is written only when a later record fits. */
	void (*maybe_lost)(struct order_input *input); /* may be NULL */
	/* Of an event whose samples may be newer than the one that they precede; else 0. */
	u64 early_id;
	u64 goal;
};

/* A stream from another kscope. Its owner keeps `ready` and `time_ns` up to date. */
struct order_feed {
	bool ready;
	/* Of its next item. Without one, the merge waits for it before passing this time. */
	u64 time_ns;
	void (*take)(struct order_feed *feed);
};

/* Starts as zeroes. */
struct order {
	VEC(struct order_input *) inputs, heap;
	bool strict;	      /* raise a late record's time to that of the one before it */
	struct spool *output; /* may be NULL */
	u64 newest_ns;
	u64 late, maybe_lost;

	VEC(struct order_feed *) feeds;
	u64 overdue_ns; /* a ring's records before this time wait for no feed */
	bool behind;	/* the last pass did not deliver all that has happened */
};

/* None may be called during a pass. */
void order_add(struct order *order, struct order_input *input);
void order_remove(struct order *order, struct order_input *input);
void order_remove_feed(struct order *order, struct order_feed *feed);
void order_free(struct order *order);

/* Delivers all that was written before the call, unless `output` is congested or a feed lags. */
void order_drain(struct order *order);
