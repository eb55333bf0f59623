/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Puts a recording's intervals in order with all else that is in it.
 *
 * They were written as they came, which is late. So everything waits here until the file says that
 * it is complete up to some time, and then goes on by time, an interval by its end. What each
 * thread is doing at any moment in between is known too, so a report can cut there.
 */
#pragma once

#include "source/input.h"

/* Beyond these, the oldest go on early, and a gap says so. */
#define REORDER_MAX_INTERVALS (1 << 20)
#define REORDER_MAX_BYTES (64 << 20) /* of samples and the like */
#define REORDER_MAX_THREADS (1 << 17)

struct reorder;

struct reorder_config {
	struct input_sink to; /* its `interval` also gets those that are pending */
	/* Time has come to this, and nothing older will follow. False if no more is wanted. */
	bool (*reach)(void *arg, u64 time_ns);
	bool as_written; /* holds nothing back, for a profiler that must see what it saw live */
};

/* Sets @from to what the reader is to give everything to. */
struct reorder *reorder_new(const struct reorder_config *config, struct input_sink *from);
/* These three take NULL. */
void reorder_free(struct reorder *reorder);
/* At the end of the file. */
void reorder_finish(struct reorder *reorder);
void reorder_hold_stacks(const struct reorder *reorder, struct stacks *stacks);

/* Gives @give every interval that is under way, up to @now_ns. @end is END_PENDING or END_STOP. */
void reorder_flush(struct reorder *reorder, u64 now_ns, enum interval_end end, interval_fn *give,
		   void *arg);
/* Shows @see those that it has not shown before, as pending, and with no other effect. */
void reorder_list_new(struct reorder *reorder, u64 now_ns, interval_fn *see, void *arg);
