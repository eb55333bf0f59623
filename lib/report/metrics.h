/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Every table, added up over the run and written for Prometheus. Keys and text labels become
 * labels; each value column becomes a counter, a gauge or a histogram.
 */
#pragma once

#include <kscope/base.h>

/* When there is no room for a new row, those that have been idle for this long are dropped. */
#define METRICS_IDLE_NS (600 * NSEC_PER_SEC)
#define METRICS_MAX_TABLES 256
#define METRICS_MAX_LABEL_BYTES 256

struct metrics;
struct report;
struct sheet;

/* Beyond @max_series, a table's new rows are summed in one more, labelled overflow="true". */
struct metrics *metrics_new(size_t max_series);
void metrics_free(struct metrics *metrics);

/* @report has begun an interval, so its gauges are out of date. */
void metrics_begin(struct metrics *metrics, const struct report *report, u64 now_ns);
/* Takes in a sorted sheet of that interval. */
void metrics_add(struct metrics *metrics, const struct report *report, const char *profiler,
		 const struct sheet *sheet);
void metrics_write(const struct metrics *metrics, struct writer *out);

/* For figures that are in no table. A name that ends in _total is a counter, any other a gauge. */
void metric_write_heading(struct writer *out, const char *name, const char *help);
void metric_write(struct writer *out, const char *name, const char *help, double value);
