/* SPDX-License-Identifier: GPL-2.0-only */
/* Lines of text in aligned columns. Widths are in terminal columns. */
#pragma once

#include <kscope/script.h>

void grid_free(struct grid *grid);
#define __autogrid __cleanup(grid_free)

void grid_add_column(struct grid *grid, struct grid_column column);
void grid_end_cell(struct grid *grid);

static inline void grid_reopen_cell(struct grid *grid)
{
	grid->ends.len--;
}

size_t grid_lines(const struct grid *grid);
size_t grid_width(const struct grid *grid);
/* Shortens the widest text columns, within reason. Returns whether that was enough. */
bool grid_fit(struct grid *grid, size_t width);

/* Writes neither trailing spaces nor a newline. Returns the width of what it wrote. */
size_t grid_write_line(const struct grid *grid, size_t line, struct writer *out);
