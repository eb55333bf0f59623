/* SPDX-License-Identifier: GPL-2.0-only */
/* The life of a table. <kscope/plan.h> has its rows. */
#pragma once

#include <kscope/plan.h>

/* A table is full at plan.max_rows rows, and closed to every hit once its histograms hold this. */
#define TABLE_MAX_HISTOGRAM_BYTES (256 << 20)

/* @plan is finished, and outlives the table. */
struct table *table_new(const struct plan *plan);
void table_free(struct table *table);
void table_clear(struct table *table);
