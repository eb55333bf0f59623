// SPDX-License-Identifier: GPL-2.0-only
/* Names a sheet's columns and sorts its rows. */
#include "report/sheet.h"

void sheet_free(struct sheet *sheet)
{
	free(sheet->name);
	free(sheet->caption);
	vec_free(&sheet->columns);
	vec_free(&sheet->cells);
	vec_free(&sheet->rows);
	string_vec_free(&sheet->names);
	writer_free(&sheet->texts);
	writer_free(&sheet->notes);
	vec_free(&sheet->counts);
	*sheet = (struct sheet){};
}

static bool name_is_taken(const struct sheet *sheet, enum column_role role, const char *name)
{
	vec_for_each(column, &sheet->columns)
		if (column->role == role && column->name && streq(column->name, name))
			return true;
	return false;
}

static const char *keep_name(struct sheet *sheet, const char *name, unsigned int number)
{
	if (!name)
		return NULL;
	vec_push(&sheet->names, number > 1 ? xasprintf("%s_%u", name, number) : xstrdup(name));
	return *vec_last(&sheet->names);
}

void sheet_add_column(struct sheet *sheet, struct column column)
{
	unsigned int number = 0;
	const char *name;

	do
		name = keep_name(sheet, column.name, ++number);
	while (name && name_is_taken(sheet, column.role, name));
	column.name = name;
	column.title = keep_name(sheet, column.title, number);
	vec_push(&sheet->columns, column);
}

struct ordering {
	const struct sheet *sheet;
	VEC(size_t) columns; /* in order of precedence */
};

int sheet_compare_cells(const struct sheet *sheet, enum column_type type, struct cell a,
			struct cell b)
{
	if (type == COLUMN_TEXT)
		return memcmp(sheet_text(sheet, a), sheet_text(sheet, b), MIN(a.len, b.len)) ?:
			       COMPARE(a.len, b.len);
	return COMPARE(cell_integer(a), cell_integer(b));
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct cell *a = *(const struct cell **)left, *b = *(const struct cell **)right;
	const struct ordering *ordering = context;

	vec_for_each(at, &ordering->columns) {
		const struct column *column = &ordering->sheet->columns.at[*at];
		int order = sheet_compare_cells(ordering->sheet, column->type, a[*at], b[*at]);

		if (order)
			return column->role == COLUMN_VALUE ? -order : order;
	}
	return COMPARE(a, b);
}

void sheet_sort(struct sheet *sheet)
{
	struct ordering ordering = { sheet };
	unsigned int last_rank = 0;

	for (size_t at = 0; at < sheet->cells.len; at += sheet->columns.len)
		vec_push(&sheet->rows, &sheet->cells.at[at]);
	if (!sheet->rows.len)
		return;

	vec_for_each(column, &sheet->columns)
		last_rank = MAX(last_rank, column->sort_rank);
	for (unsigned int rank = 1; rank <= last_rank; rank++)
		for (size_t at = 0; at < sheet->columns.len; at++)
			if (sheet->columns.at[at].sort_rank == rank)
				vec_push(&ordering.columns, at);
	qsort_r(sheet->rows.at, sheet->rows.len, sizeof(*sheet->rows.at), compare_rows, &ordering);
	vec_free(&ordering.columns);
}
