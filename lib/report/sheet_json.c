// SPDX-License-Identifier: GPL-2.0-only
/* A sheet as JSON Lines. */
#include "report/sheet.h"
#include "stack/print.h"

static void write_series(const struct sheet *sheet, struct cell cell, struct writer *out)
{
	writer_char(out, '[');
	for (u32 i = 0; i < cell.len; i++) {
		if (i)
			writer_char(out, ',');
		if (sheet->counts.at[cell.at + i] == SLICE_MISSED)
			writer_string(out, "null");
		else
			writer_u64(out, sheet->counts.at[cell.at + i]);
	}
	writer_char(out, ']');
}

static void write_member(const struct sheet *sheet, const struct column *column,
			 const struct cell *row, struct writer *out)
{
	struct cell cell = row[column - sheet->columns.at];

	write_json_string(out, column->name, strlen(column->name));
	writer_char(out, ':');
	if (cell.is_null)
		writer_string(out, "null");
	else if (column->type == COLUMN_TEXT)
		write_json_string(out, sheet_text(sheet, cell), cell.len);
	else if (column->type == COLUMN_HUNDREDTHS)
		cell_write_hundredths(cell, out);
	else if (column->type == COLUMN_SERIES)
		write_series(sheet, cell, out);
	else if (column->type == COLUMN_SHARE)
		writer_printf(out, "%.9f", (double)cell.number / 1e9);
	else if (column_is_hist(column))
		sheet_write_hist_json(sheet, column->type, cell, out);
	else
		cell_write_integer(cell, out);
}

static bool is_array(const struct column *column)
{
	return column->type == COLUMN_SERIES || column_is_hist(column);
}

/* Returns whether the object has any member. */
static bool write_object(const struct sheet *sheet, const char *opening, enum column_role role,
			 const struct cell *row, struct writer *out)
{
	bool any = false;

	writer_string(out, opening);
	vec_for_each(column, &sheet->columns) {
		if (column->role != role || !column->name || is_array(column))
			continue;
		if (any)
			writer_char(out, ',');
		write_member(sheet, column, row, out);
		any = true;
	}
	writer_char(out, '}');
	return any;
}

static void write_row(const struct sheet *sheet, const struct cell *row, struct writer *out)
{
	size_t before_labels;

	write_object(sheet, ",\"key\":{", COLUMN_KEY, row, out);
	write_object(sheet, ",\"values\":{", COLUMN_VALUE, row, out);
	before_labels = out->len;
	if (!write_object(sheet, ",\"labels\":{", COLUMN_LABEL, row, out))
		out->len = before_labels;
	vec_for_each(column, &sheet->columns) {
		if (!is_array(column) || !column->name)
			continue;
		writer_char(out, ',');
		write_member(sheet, column, row, out);
	}
}

void sheet_write_json(const struct sheet *sheet, const char *table, u64 interval,
		      struct writer *out)
{
	vec_for_each(row, &sheet->rows) {
		writer_string(out, "{\"type\":\"row\",\"table\":");
		write_json_string(out, table, strlen(table));
		writer_string(out, ",\"interval\":");
		writer_u64(out, interval);
		write_row(sheet, *row, out);
		if (sheet_stack(sheet, *row))
			stack_write_json(sheet->stacks, sheet_stack(sheet, *row), out);
		writer_string(out, "}\n");
		writer_flush_if_full(out);
	}
}
