// SPDX-License-Identifier: GPL-2.0-only
/* A sheet as text: a plain table, or one of the two layouts of a series. */
#include <inttypes.h>

#include "report/grid.h"
#include "report/sheet.h"
#include "stack/print.h"

/* Room for most numbers, so that the columns keep still from one report to the next. */
#define NUMBER_WIDTH 7
#define DURATION_WIDTH 9
#define SIDE_BY_SIDE_MAX_SLICES 5

void sheet_write_heading(const struct sheet *sheet, struct writer *out)
{
	u64 stamp = sheet->period.stamp;

	if (sheet->wall_ns || !stamp)
		write_wall_time(out, sheet->wall_ns);
	else
		writer_printf(out, "@%" PRIu64 ".%06u", (u64)(stamp / NSEC_PER_SEC),
			      (unsigned int)(stamp % NSEC_PER_SEC / NSEC_PER_USEC));
	if (!sheet->show_events)
		return;
	writer_string(out, "  sample ");
	writer_u64(out, sheet->period.events);
	writer_string(out, " events");
	if (sheet->period.lost) {
		writer_string(out, ", lost ");
		writer_u64(out, sheet->period.lost);
	}
}

static void put_title(struct grid *grid, const char *title)
{
	write_escaped(&grid->text, title, strlen(title));
	grid_end_cell(grid);
}

static void put_cell(struct grid *grid, const struct sheet *sheet, const struct column *column,
		     const struct cell *row)
{
	struct cell cell = row[column - sheet->columns.at];
	struct writer *text = &grid->text;

	if (column->type == COLUMN_TEXT || column->type == COLUMN_ITEM || cell.is_null) {
		write_escaped(text, sheet_text(sheet, cell), cell.len);
	} else if (column->type == COLUMN_HUNDREDTHS) {
		cell_write_hundredths(cell, text);
	} else if (column->type == COLUMN_DURATION) {
		write_microseconds(text, cell.number);
	} else if (cell.is_signed) {
		writer_s64(text, cell.number);
	} else if (column->role == COLUMN_KEY && cell.number > UINT32_MAX) {
		writer_string(text, "0x");
		writer_commit(text, put_hex(writer_reserve(text, DIGITS_MAX), cell.number));
	} else {
		writer_u64(text, cell.number);
	}
	grid_end_cell(grid);
}

static void add_column(struct grid *grid, const char *separator, bool is_text, size_t width)
{
	grid_add_column(grid,
			(struct grid_column){ grid->columns.len ? separator : "", is_text, width });
}

static bool continues_line(const struct sheet *sheet, size_t row)
{
	if (!row || vec_last(&sheet->columns)->type != COLUMN_ITEM)
		return false;
	for (size_t at = 0; at < sheet->columns.len - 1; at++)
		if (sheet->columns.at[at].title &&
		    sheet_compare_cells(sheet, sheet->columns.at[at].type,
					sheet->rows.at[row - 1][at], sheet->rows.at[row][at]))
			return false;
	return true;
}

static void put_row(struct grid *grid, const struct sheet *sheet, size_t row)
{
	if (continues_line(sheet, row)) {
		grid_reopen_cell(grid);
		writer_char(&grid->text, ' ');
		put_cell(grid, sheet, vec_last(&sheet->columns), sheet->rows.at[row]);
		return;
	}
	vec_for_each(column, &sheet->columns)
		if (column->title)
			put_cell(grid, sheet, column, sheet->rows.at[row]);
}

void sheet_to_grid(const struct sheet *sheet, size_t nr_rows, struct grid *grid)
{
	vec_for_each(column, &sheet->columns) {
		size_t width = column->type == COLUMN_DURATION ? DURATION_WIDTH : NUMBER_WIDTH;
		bool is_text = column->type == COLUMN_TEXT || column->type == COLUMN_ITEM;

		if (!column->title)
			continue;
		add_column(grid, "  ", is_text, is_text ? 0 : width);
		vec_last(&grid->columns)->fit = column->fit;
	}
	vec_for_each(column, &sheet->columns)
		if (column->title)
			put_title(grid, column->title);
	for (size_t row = 0; row < nr_rows; row++)
		put_row(grid, sheet, row);
}

/* What each column is to the layouts of a series; see COLUMN_SERIES. */
struct series {
	const struct sheet *sheet;
	VEC(const struct column *) instance;
	const struct column *name, *total;
	size_t at;
	u32 nr_slices;
};

static bool find_series(const struct sheet *sheet, struct series *series)
{
	*series = (struct series){ sheet };
	vec_for_each(column, &sheet->columns) {
		if (!column->title)
			continue;
		if (column->type == COLUMN_SERIES) {
			series->at = column - sheet->columns.at;
			series->nr_slices = sheet->rows.at[0][series->at].len;
			series->total = column + 1;
			return series->name;
		}
		if (series->name)
			vec_push(&series->instance, series->name);
		series->name = column;
	}
	return false;
}

static u64 slice_count(const struct series *series, size_t row, u32 slice)
{
	const struct sheet *sheet = series->sheet;

	return sheet->counts.at[sheet->rows.at[row][series->at].at + slice];
}

static size_t slice_width(u64 count)
{
	return count == SLICE_MISSED ? 1 : decimal_width(count);
}

static void put_slice(struct grid *grid, u64 count)
{
	if (count == SLICE_MISSED)
		writer_char(&grid->text, '-');
	else
		writer_u64(&grid->text, count);
}

/* "cpu 0  name 1|2|3 | total 6" for each row. */
static void series_stacked(const struct series *series, struct grid *grid)
{
	const struct sheet *sheet = series->sheet;

	for (size_t i = 0; i < series->instance.len; i++) {
		add_column(grid, "  ", true, 0);
		add_column(grid, " ", false, 0);
	}
	add_column(grid, "  ", true, 0);
	for (u32 slice = 0; slice < series->nr_slices; slice++)
		add_column(grid, slice ? "|" : " ", false, 0);
	add_column(grid, " | total ", true, 0);

	for (size_t row = 0; row < sheet->rows.len; row++) {
		vec_for_each(column, &series->instance) {
			put_title(grid, (*column)->name);
			put_cell(grid, sheet, *column, sheet->rows.at[row]);
		}
		put_cell(grid, sheet, series->name, sheet->rows.at[row]);
		for (u32 slice = 0; slice < series->nr_slices; slice++) {
			put_slice(grid, slice_count(series, row, slice));
			grid_end_cell(grid);
		}
		put_cell(grid, sheet, series->total, sheet->rows.at[row]);
	}
}

static bool in_first_instance(const struct series *series, size_t row)
{
	const struct sheet *sheet = series->sheet;

	vec_for_each(column, &series->instance) {
		size_t at = *column - sheet->columns.at;

		if (sheet->rows.at[row][at].number != sheet->rows.at[0][at].number)
			return false;
	}
	return true;
}

static void put_slices(struct grid *grid, const struct series *series, size_t row, size_t width)
{
	for (u32 slice = 0; slice < series->nr_slices; slice++) {
		u64 count = slice_count(series, row, slice);

		writer_repeat(&grid->text, ' ', (slice > 0) + width - slice_width(count));
		put_slice(grid, count);
	}
	grid_end_cell(grid);
}

/* A line for each instance, and a column for each name. */
static void series_side_by_side(const struct series *series, struct grid *grid)
{
	const struct sheet *sheet = series->sheet;
	size_t nr_names = 1, width = 1;

	while (nr_names < sheet->rows.len && in_first_instance(series, nr_names))
		nr_names++;
	vec_for_each(count, &sheet->counts)
		width = MAX(width, slice_width(*count));

	for (size_t i = 0; i < series->instance.len + nr_names; i++)
		add_column(grid, " | ", false, 0);
	vec_for_each(column, &series->instance)
		put_title(grid, (*column)->title);
	for (size_t row = 0; row < nr_names; row++)
		put_cell(grid, sheet, series->name, sheet->rows.at[row]);

	for (size_t row = 0; row < sheet->rows.len; row++) {
		if (row % nr_names == 0)
			vec_for_each(column, &series->instance)
				put_cell(grid, sheet, *column, sheet->rows.at[row]);
		put_slices(grid, series, row, width);
	}
}

static void series_to_grid(const struct series *series, unsigned int terminal_columns,
			   struct grid *grid)
{
	if (terminal_columns && series->nr_slices <= SIDE_BY_SIDE_MAX_SLICES) {
		series_side_by_side(series, grid);
		if (grid_width(grid) <= terminal_columns)
			return;
		grid_free(grid);
	}
	series_stacked(series, grid);
}

static bool may_be_shortened(const struct sheet *sheet)
{
	vec_for_each(column, &sheet->columns)
		if (column->fit != FIT_END)
			return true;
	return false;
}

static void write_table(const struct sheet *sheet, unsigned int terminal_columns,
			struct writer *out)
{
	__autogrid struct grid grid = {};
	struct series series;

	if (find_series(sheet, &series))
		series_to_grid(&series, terminal_columns, &grid);
	else
		sheet_to_grid(sheet, sheet->rows.len, &grid);
	vec_free(&series.instance);
	if (terminal_columns && may_be_shortened(sheet))
		grid_fit(&grid, terminal_columns);

	if (sheet->continues) {
		writer_char(out, '\n');
	} else if (!sheet->period.no_heading) {
		sheet_write_heading(sheet, out);
		writer_char(out, '\n');
	}
	if (sheet->caption) {
		write_escaped(out, sheet->caption, strlen(sheet->caption));
		writer_char(out, '\n');
	}
	for (size_t line = 0; line < grid_lines(&grid); line++) {
		stack_id stack = line && sheet->stacks ?
					 sheet_stack(sheet, sheet->rows.at[line - 1]) :
					 NO_STACK;

		grid_write_line(&grid, line, out);
		writer_char(out, '\n');
		if (line)
			sheet_write_hist_text(sheet, sheet->rows.at[line - 1], out);
		if (stack)
			stack_write_text(sheet->stacks, stack, out);
		writer_flush_if_full(out);
	}
}

void sheet_write_text(const struct sheet *sheet, unsigned int terminal_columns, struct writer *out)
{
	if (sheet->rows.len)
		write_table(sheet, terminal_columns, out);
	if (sheet->notes.len)
		writer_bytes(out, sheet->notes.buf, sheet->notes.len);
}
