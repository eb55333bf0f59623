/* SPDX-License-Identifier: GPL-2.0-only */
/* Counts by time and value in fixed memory: columns double in width as the run goes on. */
#pragma once

#include <kscope/base.h>

#define HEAT_COLUMNS 160
#define HEAT_FIRST_COLUMN_NS NSEC_PER_MSEC
#define HEAT_OCTAVE_ROWS 8
#define HEAT_ROWS (64 * HEAT_OCTAVE_ROWS)

/* Zeroes have only row 0. */
enum heat_band { HEAT_NEGATIVE, HEAT_ZERO, HEAT_POSITIVE, NR_HEAT_BANDS };

/* Starts as zeroes. */
struct heat_grid {
	u64 count;
	u64 first_ns, last_ns;
	s64 min, max;
	unsigned int doublings;
	/* Each row is allocated on first use, and indexed by heat_column() modulo HEAT_COLUMNS. */
	u64 *rows[NR_HEAT_BANDS][HEAT_ROWS];
};

void heat_grid_add(struct heat_grid *grid, u64 time_ns, s64 value);
void heat_grid_free(struct heat_grid *grid);
/* @unit is "ns", or what the values count. */
void heat_grid_draw(const struct heat_grid *grid, const char *title, const char *unit,
		    struct writer *out);

static inline u64 heat_column(const struct heat_grid *grid, u64 time_ns)
{
	return time_ns / HEAT_FIRST_COLUMN_NS >> grid->doublings;
}

/* Rows are spaced by a constant factor. @magnitude is not 0. */
unsigned int heat_row(u64 magnitude);
/* The same with its fraction. */
double heat_row_exact(u64 magnitude);
/* The least magnitude in @row or above it. */
u64 heat_row_floor(unsigned int row);
