/* SPDX-License-Identifier: GPL-2.0-only */
/* One interval's rows, which either engine fills and the profiler reads. */
#pragma once

#include "aggregate/histogram.h"
#include "aggregate/plan.h"

/* A table is full at plan.max_rows rows, and closed to every hit once its histograms hold this. */
#define TABLE_MAX_HISTOGRAM_BYTES (256 << 20)

struct table;

/*
 * A row is an array of these, one for each of the plan's values. It starts with sums of 0, empty
 * histograms and NULL labels.
 */
union table_value {
	u64 sum;		     /* PLAN_COUNT and PLAN_SUM */
	struct histogram *histogram; /* the table frees these two */
	char *label;
};

/* @plan is finished, and outlives the table. */
struct table *table_new(const struct plan *plan);
void table_free(struct table *table);
void table_clear(struct table *table);

/* The row of plan.key_size bytes of @key, valid until the next call. NULL if the table is full. */
union table_value *table_row(struct table *table, const void *key);

/* The row after @row in no particular order, the first one for NULL, or NULL at the end. */
const union table_value *table_next(const struct table *table, const union table_value *row);

#define table_for_each(row, table)                                        \
	for (const union table_value *row = table_next(table, NULL); row; \
	     row = table_next(table, row))

/* One part of a row's key, counted in the order of plan_rule_key(). */
u64 table_key_number(const struct table *table, const union table_value *row, unsigned int part);
const char *table_key_text(const struct table *table, const union table_value *row,
			   unsigned int part);
/* NO_STACK unless the plan is `by_stack`. */
stack_id table_key_stack(const struct table *table, const union table_value *row);
