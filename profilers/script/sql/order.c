// SPDX-License-Identifier: GPL-2.0-only
/* A table's rows in the order of one column, for joins and GROUP BY. */
#include "table.h"

#define GROUPS_MAX 65536

/* In SQLite's order. */
static int compare_values(const struct field_value *a, const struct field_value *b)
{
	if (a->type != b->type)
		return COMPARE(a->type, b->type);
	if (a->type <= FIELD_NUMBER)
		return COMPARE((s64)a->number, (s64)b->number);
	return memcmp(a->bytes, b->bytes, MIN(a->len, b->len)) ?: COMPARE(a->len, b->len);
}

struct sorting {
	struct sql_table *table;
	const struct sql_column *column;
};

static int compare_positions(const void *left, const void *right, void *arg)
{
	const struct sorting *by = arg;
	u32 i = *(const u32 *)left, j = *(const u32 *)right;
	struct field_value a = sql_table_cell(by->table, by->column, i);
	struct field_value b = sql_table_cell(by->table, by->column, j);

	return compare_values(&a, &b) ?: COMPARE(i, j);
}

/* A cell that is short enough to be a key. */
struct short_cell {
	u32 type, len;
	u64 bytes[2];
};

struct group {
	u32 first, count; /* its first row comes first, for compare_positions() */
	u32 number;
};

typedef VEC(struct group) group_vec;

/* Notes each row's group in @numbers. False if the values are too many or too long. */
static bool find_groups(const struct sorting *by, group_vec *groups, u32 *numbers)
{
	__cleanup(hash_free) struct hash known;

	hash_init(&known, sizeof(struct short_cell), sizeof(u32));
	for (size_t row = 0; row < by->table->rows.len; row++) {
		struct field_value cell = sql_table_cell(by->table, by->column, row);
		struct short_cell key = { cell.type, cell.len, { cell.number } };
		u32 *number;

		if (cell.len > sizeof(key.bytes) || groups->len == GROUPS_MAX)
			return false;
		if (cell.len)
			memcpy(key.bytes, cell.bytes, cell.len);
		number = hash_insert(&known, &key);
		if (!groups->len || known.len > groups->len) {
			*number = groups->len;
			vec_push(groups, { row, 0, *number });
		}
		groups->at[*number].count++;
		numbers[row] = *number;
	}
	return true;
}

/* Most columns have few values, such as CPUs or names, and then only those need comparing. */
static bool sort_by_counting(struct sorting *by, u32 *order)
{
	__autofree u32 *numbers = xcalloc(by->table->rows.len, sizeof(u32)), *next = NULL;
	__autovec group_vec groups = {};
	u32 place = 0;

	if (!find_groups(by, &groups, numbers) || !groups.len)
		return false;
	qsort_r(groups.at, groups.len, sizeof(*groups.at), compare_positions, by);
	next = xcalloc(groups.len, sizeof(u32));
	vec_for_each(group, &groups) {
		next[group->number] = place;
		place += group->count;
	}
	for (size_t row = 0; row < by->table->rows.len; row++)
		order[next[numbers[row]]++] = row;
	return true;
}

void sql_table_sort(struct sql_table *table, struct sql_column *column)
{
	struct sorting by = { table, column };

	if (column->order || !table->rows.len)
		return;
	column->order = xcalloc(table->rows.len, sizeof(u32));
	if (sort_by_counting(&by, column->order))
		return;
	for (size_t row = 0; row < table->rows.len; row++)
		column->order[row] = row;
	qsort_r(column->order, table->rows.len, sizeof(u32), compare_positions, &by);
}

size_t sql_table_seek(struct sql_table *table, struct sql_column *column,
		      const struct field_value *value, bool above)
{
	size_t low = 0, high = table->rows.len;

	sql_table_sort(table, column);
	while (low < high) {
		size_t middle = (low + high) / 2;
		struct field_value cell = sql_table_cell(table, column, column->order[middle]);

		if (compare_values(&cell, value) < above)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}
