/* SPDX-License-Identifier: GPL-2.0-only */
/* Shared by the metrics*.c files only. */
#pragma once

#include "report/metrics.h"
#include "report/sheet.h"
#include "base/digest.h"

#define NO_COLUMN SIZE_MAX

/* Wide enough that the nanoseconds of many threads never wrap. */
typedef __int128 metric_value;

/* A counter must not fall, so the negative cells of a column have a sum of their own. */
enum { COUNTER_POSITIVE, COUNTER_NEGATIVE, COUNTER_VALUES };
/* GAUGE_ROWS counts the rows of the table's latest report that went into it. */
enum { GAUGE_VALUE, GAUGE_ROWS, GAUGE_VALUES };
/* Then the buckets, each with its own count only. The last has no upper bound. */
enum { HIST_SUM, HIST_BUCKETS };

/* What one value column becomes. */
struct family {
	char *name; /* with its unit, and without _total */
	char *help;
	size_t column;
	enum column_measure measure;
	u64 per_unit; /* of the column's units in one base unit */
	size_t at;    /* of its values in a row */

	/* For a histogram: its bounds are 2^n - 1, from n = `first_bits`, where -1 stands for -1. */
	unsigned int nr_buckets; /* 0 if it is none */
	int first_bits;
	size_t sum_column; /* or NO_COLUMN */
};

struct label {
	char *name;
	size_t column;
};

struct metric_row {
	char *labels; /* as they are written, without the braces */
	u64 interval; /* that it was last in */
	u64 seen_ns;
	metric_value values[];
};

/* The sheets of one report that have the same name and columns. */
struct metric_table {
	const struct report *report;
	struct digest layout;
	u64 interval;
	VEC(struct label) labels;
	VEC(struct family) families;
	size_t values_per_row, series_per_row;

	VEC(struct metric_row *) rows; /* oldest first */
	struct hash by_labels;	       /* struct digest to struct metric_row * */
	struct metric_row *overflow;
};

struct metrics {
	VEC(struct metric_table *) tables;
	struct hash names; /* the digests of those that are taken */
	size_t nr_series, max_series;
	u64 now_ns, swept_ns;
	u64 overflowed_rows, lost_rows, expired_series;
};

/* metrics_layout.c: fills in the labels and families. Their names are added to @taken. */
void metric_table_lay_out(struct metric_table *table, const char *profiler,
			  const struct sheet *sheet, struct hash *taken);
