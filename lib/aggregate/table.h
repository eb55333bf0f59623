/* SPDX-License-Identifier: GPL-2.0-only */
/* One interval's rows, which either engine fills and the profiler reads. */
#pragma once

#include "aggregate/histogram.h"
#include "aggregate/plan.h"

struct table;

/* A row is an array of these, one for each of the plan's values. It starts as zeroes. */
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
