// SPDX-License-Identifier: GPL-2.0-only
/*
 * Each frame overwrites the last in one write, so nothing flickers. There is no alternate screen
 * and no hidden cursor, so even SIGKILL leaves nothing of the display to restore.
 */
#include "report/screen.h"

#include "report/grid.h"
#include "stack/print.h"

#define CURSOR_HOME "\033[H"
#define ERASE_TO_RIGHT "\033[K"
#define ERASE_BELOW "\033[J"
#define REVERSE_VIDEO "\033[7m"
#define PLAIN_VIDEO "\033[m"

/* The heading, the titles, and the line where the cursor rests, so that nothing scrolls. */
#define FRAME_LINES 3
#define STACK_INDENT 4

bool screen_is_free(const struct output *output)
{
	return output->terminal && !output->shared && output->columns && output->rows > FRAME_LINES;
}

static void end_line(struct output *output, size_t width)
{
	/* On a full line the cursor is still on the last character, which would be erased. */
	if (width < output->columns)
		writer_string(&output->results, ERASE_TO_RIGHT);
	writer_char(&output->results, '\n');
}

static void draw_heading(struct output *output, const struct sheet *sheet, size_t nr_shown)
{
	struct writer *out = &output->results;
	size_t start = out->len;

	sheet_write_heading(sheet, out);
	if (nr_shown < sheet->rows.len)
		writer_printf(out, "  (%zu of %zu rows)", nr_shown, sheet->rows.len);
	out->len = MIN(out->len, start + output->columns);
	end_line(output, out->len - start);
}

static void list_frames(const struct sheet *sheet, size_t row, frame_vec *frames)
{
	if (sheet->stacks)
		stacks_frames(sheet->stacks, sheet_stack(sheet, sheet->rows.at[row]), frames);
}

/* The last of them may have room for only the start of its stack. */
static size_t rows_that_fit(const struct sheet *sheet, size_t room)
{
	__autovec frame_vec frames = {};
	size_t row = 0;

	for (size_t lines = 0; lines < room && row < sheet->rows.len; lines += 1 + frames.len)
		list_frames(sheet, row++, &frames);
	return row;
}

static void draw_frame(struct output *output, const struct frame *frame)
{
	struct writer *out = &output->results;
	size_t start = out->len;

	writer_repeat(out, ' ', STACK_INDENT);
	frame_write_symbol(frame, out);
	if (out->len - start > output->columns) {
		/* Not in the middle of a UTF-8 sequence. */
		for (out->len = start + output->columns; (out->buf[out->len] & 0xc0) == 0x80;)
			out->len--;
	}
	end_line(output, text_columns(out->buf + start, out->len - start));
}

static void draw_grid(struct output *output, const struct sheet *sheet, const struct grid *grid,
		      size_t room)
{
	struct writer *out = &output->results;
	__autovec frame_vec frames = {};

	writer_string(out, REVERSE_VIDEO);
	writer_repeat(out, ' ', output->columns - grid_write_line(grid, 0, out));
	writer_string(out, PLAIN_VIDEO "\n");
	for (size_t line = 1; line < grid_lines(grid); line++) {
		end_line(output, grid_write_line(grid, line, out));
		room--;
		list_frames(sheet, line - 1, &frames);
		for (size_t i = 0; i < frames.len && room; i++, room--)
			draw_frame(output, frames.at[i]);
	}
}

/* A frame wipes out the messages about gaps, so it repeats them. Returns the lines they take. */
static size_t format_gaps(const struct output *output, size_t max_lines, struct writer *out)
{
	size_t lines = 0;

	vec_for_each(gap, &output->gaps) {
		size_t start = out->len, more;

		writer_string(out, "kscope: ");
		write_escaped(out, *gap, strlen(*gap));
		more = howmany(text_columns(out->buf + start, out->len - start), output->columns);
		if (lines + more > max_lines) {
			out->len = start;
			break;
		}
		writer_char(out, '\n');
		lines += more;
	}
	return lines;
}

bool screen_draw(struct output *output, const struct sheet *sheet, bool is_ours)
{
	__cleanup(writer_free) struct writer gaps = {};
	__autogrid struct grid grid = {};
	struct writer *out = &output->results;
	size_t room, nr_shown;

	if (!screen_is_free(output))
		return false;
	room = output->rows - FRAME_LINES;
	room -= format_gaps(output, room / 2, &gaps);
	nr_shown = rows_that_fit(sheet, room);
	sheet_to_grid(sheet, nr_shown, &grid);
	if (!grid_fit(&grid, output->columns))
		return false;

	if (!is_ours)
		writer_repeat(out, '\n', output->rows - 1);
	writer_string(out, CURSOR_HOME);
	draw_heading(output, sheet, nr_shown);
	draw_grid(output, sheet, &grid, room);
	writer_string(out, ERASE_BELOW);
	writer_string(out, writer_text(&gaps));
	writer_flush(out);
	return true;
}
