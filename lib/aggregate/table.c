// SPDX-License-Identifier: GPL-2.0-only
/* A hash table of rows, bounded in their number and in the memory of their histograms. */
#include "aggregate/table.h"

#include "aggregate/histogram.h"

struct table {
	const struct plan *plan;
	struct hash rows;
	size_t histogram_bytes;
};

struct table *table_new(const struct plan *plan)
{
	struct table *table = NEW(struct table);

	table->plan = plan;
	hash_init(&table->rows, plan->key_size, plan->values.len * sizeof(union table_value));
	return table;
}

void table_free(struct table *table)
{
	if (!table)
		return;
	table_clear(table);
	hash_free(&table->rows);
	free(table);
}

void table_clear(struct table *table)
{
	const struct plan *plan = table->plan;

	table_for_each(row, table) {
		for (size_t i = 0; i < plan->values.len; i++) {
			if (plan->values.at[i].op == PLAN_DISTRIBUTION)
				histogram_free(row[i].histogram);
			else if (plan->values.at[i].op == PLAN_LABEL)
				free(row[i].label);
		}
	}
	hash_clear(&table->rows);
	table->histogram_bytes = 0;
}

static union table_value *add_row(struct table *table, const void *key)
{
	const struct plan *plan = table->plan;
	union table_value *row;

	if (table->rows.len >= plan->max_rows)
		return NULL;
	row = hash_insert(&table->rows, key);
	for (size_t i = 0; i < plan->values.len; i++) {
		if (plan->values.at[i].op != PLAN_DISTRIBUTION)
			continue;
		row[i].histogram = histogram_new(plan->values.at[i].kind == EXPR_SIGNED);
		histogram_charge(row[i].histogram, &table->histogram_bytes);
	}
	return row;
}

union table_value *table_row(struct table *table, const void *key)
{
	/* An old row can grow too, so turning away only new ones would bound nothing. */
	if (unlikely(table->histogram_bytes >= TABLE_MAX_HISTOGRAM_BYTES))
		return NULL;
	return hash_find(&table->rows, key) ?: add_row(table, key);
}

const union table_value *table_next(const struct table *table, const union table_value *row)
{
	return hash_next(&table->rows, row);
}

const char *table_key_text(const struct table *table, const union table_value *row,
			   unsigned int part)
{
	return (const char *)hash_key(&table->rows, row) + table->plan->keys[part].offset;
}

u64 table_key_number(const struct table *table, const union table_value *row, unsigned int part)
{
	u64 number;

	memcpy(&number, table_key_text(table, row, part), sizeof(number));
	return number;
}

stack_id table_key_stack(const struct table *table, const union table_value *row)
{
	const u64 *key = hash_key(&table->rows, row);

	return table->plan->by_stack ? key[table->plan->key_size / sizeof(u64) - 1] : NO_STACK;
}
