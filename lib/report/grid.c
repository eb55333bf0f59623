// SPDX-License-Identifier: GPL-2.0-only
/* Measures cells as they come, and pads or shortens them as they go. */
#include "report/grid.h"

#include "base/brackets.h"

#define SHORTEST_TEXT 16
#define ELLIPSIS "..."
#define MAX_TEMPLATE_DEPTH 3

void grid_free(struct grid *grid)
{
	vec_free(&grid->columns);
	writer_free(&grid->text);
	vec_free(&grid->ends);
}

void grid_add_column(struct grid *grid, struct grid_column column)
{
	vec_push(&grid->columns, column);
}

static const char *cell_text(const struct grid *grid, size_t cell, size_t *len)
{
	size_t start = cell ? grid->ends.at[cell - 1] : 0;

	*len = grid->ends.at[cell] - start;
	return *len ? grid->text.buf + start : "";
}

void grid_end_cell(struct grid *grid)
{
	size_t cell = grid->ends.len, len, width;
	struct grid_column *column = &grid->columns.at[cell % grid->columns.len];
	const char *text;

	vec_push(&grid->ends, grid->text.len);
	text = cell_text(grid, cell, &len);
	width = text_columns(text, len);
	column->width = MAX(column->width, width);
}

size_t grid_lines(const struct grid *grid)
{
	return grid->columns.len ? grid->ends.len / grid->columns.len : 0;
}

size_t grid_width(const struct grid *grid)
{
	size_t width = 0;

	vec_for_each(column, &grid->columns)
		width += strlen(column->before) + column->width;
	return width;
}

bool grid_fit(struct grid *grid, size_t width)
{
	for (size_t now = grid_width(grid); now > width; now--) {
		struct grid_column *widest = NULL;

		vec_for_each(column, &grid->columns)
			if (column->is_text &&
			    column->width > (widest ? widest->width : SHORTEST_TEXT))
				widest = column;
		if (!widest)
			return false;
		widest->width--;
	}
	return true;
}

static size_t first_character(const char *text, size_t len)
{
	size_t size = 1;

	while (size < len && (text[size] & 0xc0) == 0x80)
		size++;
	return size;
}

static void write_end(const char *text, size_t len, size_t room, struct writer *out)
{
	for (size_t width = strlen(ELLIPSIS) + text_columns(text, len), size; width > room;) {
		size = first_character(text, len);
		width -= text_columns(text, size);
		text += size;
		len -= size;
	}
	writer_string(out, ELLIPSIS);
	writer_bytes(out, text, len);
}

static void write_start(const char *text, size_t len, size_t room, struct writer *out)
{
	for (size_t width = strlen(ELLIPSIS), size; len; text += size, len -= size) {
		size = first_character(text, len);
		width += text_columns(text, size);
		if (width > room)
			break;
		writer_bytes(out, text, size);
	}
	writer_string(out, ELLIPSIS);
}

static void write_symbol(const char *text, size_t len, size_t room, struct writer *out)
{
	__cleanup(writer_free) struct writer name = {};

	/* The lines of a tree. */
	for (; len && room > SHORTEST_TEXT / 2 && strchr(" |`-", *text); len--, room--)
		writer_char(out, *text++);
	for (unsigned int depth = MAX_TEMPLATE_DEPTH + 1; depth--;) {
		name.len = 0;
		write_without_templates(&name, text, len, depth, "<...>");
		if (text_columns(writer_text(&name), name.len) <= room) {
			writer_string(out, writer_text(&name));
			return;
		}
	}
	write_end(name.buf, name.len, room, out);
}

/* Returns the width of what it wrote. */
static size_t write_shortened(const char *text, size_t len, const struct grid_column *column,
			      struct writer *out)
{
	size_t start = out->len;

	if (column->fit == FIT_SYMBOL)
		write_symbol(text, len, column->width, out);
	else if (column->fit == FIT_START)
		write_start(text, len, column->width, out);
	else
		write_end(text, len, column->width, out);
	return text_columns(out->buf + start, out->len - start);
}

static void write_cell(const struct grid *grid, size_t cell, const struct grid_column *column,
		       struct writer *out)
{
	size_t len;
	const char *text = cell_text(grid, cell, &len);
	size_t width = text_columns(text, len);

	writer_string(out, column->before);
	if (!column->is_text)
		writer_repeat(out, ' ', column->width - width);
	if (width > column->width)
		width = write_shortened(text, len, column, out);
	else
		writer_bytes(out, text, len);
	if (column->is_text)
		writer_repeat(out, ' ', column->width - width);
}

size_t grid_write_line(const struct grid *grid, size_t line, struct writer *out)
{
	size_t start = out->len, width = grid_width(grid);

	for (size_t i = 0; i < grid->columns.len; i++)
		write_cell(grid, line * grid->columns.len + i, &grid->columns.at[i], out);
	for (; out->len > start && out->buf[out->len - 1] == ' '; out->len--)
		width--;
	return width;
}
