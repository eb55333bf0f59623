/* SPDX-License-Identifier: GPL-2.0-only */
/* A sheet is one table of a report: its rows, as the profiler gave them, and the forms that they are written in. */
#pragma once

#include "report/report.h"

struct cell {
	union {
		u64 number;
		size_t at; /* in the sheet's `texts` or `counts` */
	};
	u32 len;
	bool is_signed, is_null;
	stack_id stack; /* in a row's last cell */
};

static inline __int128 cell_integer(struct cell cell)
{
	return cell.is_signed ? (__int128)(s64)cell.number : (__int128)cell.number;
}

static inline void cell_write_integer(struct cell cell, struct writer *out)
{
	if (cell.is_signed)
		writer_s64(out, cell.number);
	else
		writer_u64(out, cell.number);
}

static inline void cell_write_hundredths(struct cell cell, struct writer *out)
{
	writer_u64(out, cell.number / 100);
	writer_printf(out, ".%02u", (unsigned int)(cell.number % 100));
}

static inline bool column_is_hist(const struct column *column)
{
	return column->type == COLUMN_HIST || column->type == COLUMN_DURATION_HIST;
}

/* All zeroes is an empty one. */
struct sheet {
	u64 wall_ns;
	struct report_period period;
	bool show_events;
	/* For a report's further tables. */
	char *name, *caption;
	bool continues;	     /* one before it has the heading */
	bool hidden;	     /* in this run's format */
	bool text_only;	     /* and so no metrics either */
	size_t limit;	     /* on the rows of text and JSON; 0 for none */
	struct writer notes; /* lines of text below the rows */

	VEC(struct column) columns;
	VEC(struct cell) cells;
	VEC(const struct cell *) rows; /* set by sheet_sort() */
	string_vec names;	       /* those of the columns */
	struct writer texts;
	VEC(u64) counts;
	struct stacks *stacks;
};

/* Leaves it empty. */
void sheet_free(struct sheet *sheet);
void sheet_add_column(struct sheet *sheet, struct column column);
int sheet_compare_cells(const struct sheet *sheet, enum column_type type, struct cell a,
			struct cell b);
void sheet_sort(struct sheet *sheet);

static inline const char *sheet_text(const struct sheet *sheet, struct cell cell)
{
	return cell.len ? sheet->texts.buf + cell.at : "";
}

static inline stack_id sheet_stack(const struct sheet *sheet, const struct cell *row)
{
	return row[sheet->columns.len - 1].stack;
}

void sheet_write_json(const struct sheet *sheet, const char *table, u64 interval,
		      struct writer *out);
/* @terminal_columns is 0 if there is no terminal. */
void sheet_write_text(const struct sheet *sheet, unsigned int terminal_columns, struct writer *out);

void sheet_add_hist(struct sheet *sheet, const u64 counts[REPORT_HIST_BUCKETS]);
void sheet_write_hist_json(const struct sheet *sheet, enum column_type type, struct cell cell,
			   struct writer *out);
/* Draws each distribution that @row has. */
void sheet_write_hist_text(const struct sheet *sheet, const struct cell *row, struct writer *out);

struct grid;

/* The parts of sheet_write_text(): its first line without the newline; the titles and top rows. */
void sheet_write_heading(const struct sheet *sheet, struct writer *out);
void sheet_to_grid(const struct sheet *sheet, size_t nr_rows, struct grid *grid);

/* During a sweep: the stacks that a redraw of the screen would show. */
void report_hold_stacks(const struct report *report);
