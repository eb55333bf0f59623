/* SPDX-License-Identifier: GPL-2.0-only */
/* A running profiler, as its own hooks see it. */
#pragma once

#include "aggregate/table.h"
#include "core/cmdline.h"

struct prof_dev {
	const struct monitor *monitor;
	const struct common_options *options;
	const word_vec *words;
	void *state;

	event_vec events; /* of every -e, without the profilers among them */
	const struct target *target;
	struct machine *machine;
	struct output *output;

	/* With MONITOR_PLAN, `open` fills the plan, and `report` finds the interval's rows in the table. */
	struct plan *plan;
	struct table *table;
};

/* Prints the event line, or JSON object, of one of the device's own samples. */
void prof_dev_print_event(struct prof_dev *dev, const struct sample *sample);
/* Likewise, with what @expr yields for it. */
void prof_dev_print_result(struct prof_dev *dev, const struct sample *sample, struct expr *expr);
/* Prints any sample that the `sample` hook got, the way the profiler that took it does. */
void prof_dev_print(struct prof_dev *dev, const struct sample *sample);

/* Evaluates @expr on @sample. A fault is counted and reported, and the result is false. */
bool prof_dev_eval(struct prof_dev *dev, struct expr *expr, const struct sample *sample,
		   struct expr_value *value);

/*
 * From `open`: split each interval into slices of @period_ns, which must divide it. As each ends,
 * @slice finds that slice's rows in the table, and `report` finds the table empty. @index counts
 * from 0 in each interval, and skips the slices that the loop was too late for.
 */
typedef void slice_fn(struct prof_dev *dev, unsigned int index);
void prof_dev_slice(struct prof_dev *dev, u64 period_ns, slice_fn *slice);

/* What --perins splits by: the thread for a task target, else the CPU. */
static inline bool prof_dev_by_thread(const struct prof_dev *dev)
{
	return dev->target->kind == TARGET_TASKS;
}
