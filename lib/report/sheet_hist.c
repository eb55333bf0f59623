// SPDX-License-Identifier: GPL-2.0-only
/* A row's distribution, as bars under it or as an array in JSON. */
#include <inttypes.h>

#include "report/grid.h"
#include "report/sheet.h"

#define BAR_WIDTH 40

struct bucket {
	struct cell from, to; /* both included */
	u64 count;
};

static struct bucket bucket_at(const struct sheet *sheet, struct cell cell, u32 index)
{
	int bits = (int)sheet->counts.at[cell.at] + (int)index - REPORT_HIST_ZERO;
	u64 least = bits ? UINT64_C(1) << (abs(bits) - 1) : 0, most = bits ? 2 * least - 1 : 0;
	u64 count = sheet->counts.at[cell.at + 1 + index];

	if (bits >= 0)
		return (struct bucket){ { .number = least }, { .number = most }, count };
	return (struct bucket){ { .number = -MIN(most, UINT64_C(1) << 63), .is_signed = true },
				{ .number = -least, .is_signed = true },
				count };
}

void sheet_add_hist(struct sheet *sheet, const u64 counts[REPORT_HIST_BUCKETS])
{
	u32 first = 0, end = REPORT_HIST_BUCKETS;

	while (first < end && !counts[first])
		first++;
	while (first < end && !counts[end - 1])
		end--;
	vec_push(&sheet->cells, (struct cell){ .at = sheet->counts.len, .len = end - first });
	vec_push(&sheet->counts, first);
	for (u32 i = first; i < end; i++)
		vec_push(&sheet->counts, counts[i]);
}

void sheet_write_hist_json(const struct sheet *sheet, enum column_type type, struct cell cell,
			   struct writer *out)
{
	const char *unit = type == COLUMN_DURATION_HIST ? "_ns" : "";

	writer_char(out, '[');
	for (u32 i = 0; i < cell.len; i++) {
		struct bucket bucket = bucket_at(sheet, cell, i);

		writer_printf(out, "%s{\"from%s\":", i ? "," : "", unit);
		cell_write_integer(bucket.from, out);
		writer_printf(out, ",\"to%s\":", unit);
		cell_write_integer(bucket.to, out);
		writer_printf(out, ",\"count\":%" PRIu64 "}", bucket.count);
	}
	writer_char(out, ']');
}

static void put_bound(struct grid *grid, enum column_type type, struct cell bound)
{
	if (type == COLUMN_DURATION_HIST)
		write_microseconds(&grid->text, bound.number);
	else
		cell_write_integer(bound, &grid->text);
	grid_end_cell(grid);
}

static void put_bar(struct grid *grid, u64 count, u64 most)
{
	/* Rounded up, so that a rare slow bucket still has a bar. */
	size_t len = ((__uint128_t)count * BAR_WIDTH + most - 1) / most;

	writer_repeat(&grid->text, '#', len);
	writer_repeat(&grid->text, ' ', BAR_WIDTH - len);
	writer_char(&grid->text, '|');
	grid_end_cell(grid);
}

static void write_bars(const struct sheet *sheet, enum column_type type, struct cell cell,
		       struct writer *out)
{
	__autogrid struct grid grid = {};
	u64 most = 1;

	grid_add_column(&grid, (struct grid_column){ "  ", .width = 10 });
	grid_add_column(&grid, (struct grid_column){ " .. ", .width = 10 });
	grid_add_column(&grid,
			(struct grid_column){ type == COLUMN_HIST ? " " : " us ", .width = 8 });
	grid_add_column(&grid, (struct grid_column){ " |", .is_text = true });
	for (u32 i = 0; i < cell.len; i++)
		most = MAX(most, bucket_at(sheet, cell, i).count);
	for (u32 i = 0; i < cell.len; i++) {
		struct bucket bucket = bucket_at(sheet, cell, i);

		/* A run of empty buckets shares a line. The last is never empty. */
		while (!bucket.count && !bucket_at(sheet, cell, i + 1).count)
			bucket.to = bucket_at(sheet, cell, ++i).to;
		put_bound(&grid, type, bucket.from);
		put_bound(&grid, type, bucket.to);
		writer_u64(&grid.text, bucket.count);
		grid_end_cell(&grid);
		put_bar(&grid, bucket.count, most);
	}
	for (size_t line = 0; line < grid_lines(&grid); line++) {
		grid_write_line(&grid, line, out);
		writer_char(out, '\n');
	}
}

void sheet_write_hist_text(const struct sheet *sheet, const struct cell *row, struct writer *out)
{
	vec_for_each(column, &sheet->columns)
		if (column_is_hist(column) && column->name)
			write_bars(sheet, column->type, row[column - sheet->columns.at], out);
}
