/* SPDX-License-Identifier: GPL-2.0-only */
/* What the profilers that read counter groups share. */
#pragma once

#include "core/prof_dev.h"
#include "perf/counters.h"
#include "report/report.h"

/* From `open`: new counters, which the device opens on its target, and frees. */
struct counters *counting_add(struct prof_dev *dev, unsigned int nr_columns);
/*
 * Likewise, but for whole CPUs, and led by a timer whose samples read them. @timer has its period
 * and filter. Samples are then stamped with the clock that the timer follows.
 */
int counting_add_led(struct prof_dev *dev, unsigned int nr_columns, const struct sampling *timer,
		     struct counters **counters, struct error *err);
/* From `open`: the tracepoints and probes of dev->events are there to be counted, not sampled. */
int counting_leave_unsampled(struct prof_dev *dev, struct error *err);
/* From `open`, in a run that has only counts to show: refuses -g and the exports. */
int counting_refuse_stacks(struct prof_dev *dev, struct error *err);
/* Likewise, and -N too, in a run that does not even have ticks to count. */
int counting_refuse_sampling(struct prof_dev *dev, struct error *err);
/* From `start`: no timer ends the intervals; the profiler calls prof_dev_report_now(). */
void counting_end_own_intervals(struct prof_dev *dev);

/* From `start`: drops what has been counted so far. */
void counting_start(struct counters *counters);

/* Adds the cells of one row, if it wants the row. */
typedef void counting_row_fn(struct prof_dev *dev, struct report *report, int instance,
			     const struct count *counts);
/* Reads the counters, passes each CPU or thread to @row by ascending number, and forgets them. */
void counting_report(struct prof_dev *dev, struct counters *counters, struct report *report,
		     counting_row_fn *row);

/* The estimate, or why there is none. */
void counting_cell(struct report *report, const struct count *count);
/* For a COLUMN_HUNDREDTHS: @factor times @over by @under, if both are known and that is not 0. */
void counting_ratio_cell(struct report *report, double factor, const struct count *over,
			 const struct count *under);
/* Likewise: the percentage of @accesses that were no @misses. */
void counting_hit_cell(struct report *report, const struct count *accesses,
		       const struct count *misses);
/* Likewise: the least coverage among the supported @counts, as a percentage. */
void counting_coverage_cell(struct report *report, const struct count *counts, size_t len);
