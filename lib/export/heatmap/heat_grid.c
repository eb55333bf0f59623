// SPDX-License-Identifier: GPL-2.0-only
#include "export/heatmap/heat_grid.h"

#define EDGE_BITS 16

/* 2 to the power of N / HEAT_OCTAVE_ROWS, in fixed point. */
static const u32 edges[HEAT_OCTAVE_ROWS + 1] = { 65536,	 71468,	 77936,	 84990, 92682,
						 101070, 110218, 120194, 131072 };

unsigned int heat_row(u64 magnitude)
{
	unsigned int zeroes = __builtin_clzll(magnitude), row = (63 - zeroes) * HEAT_OCTAVE_ROWS;
	u32 mantissa = magnitude << zeroes >> (63 - EDGE_BITS);

	for (int i = 1; i < HEAT_OCTAVE_ROWS; i++)
		row += mantissa >= edges[i];
	return row;
}

double heat_row_exact(u64 magnitude)
{
	unsigned int row = heat_row(magnitude);
	const u32 *edge = &edges[row % HEAT_OCTAVE_ROWS];
	double mantissa = magnitude << __builtin_clzll(magnitude) >> (63 - EDGE_BITS);

	return row + (mantissa - edge[0]) / (edge[1] - edge[0]);
}

u64 heat_row_floor(unsigned int row)
{
	__uint128_t scaled = (__uint128_t)edges[row % HEAT_OCTAVE_ROWS] << row / HEAT_OCTAVE_ROWS;

	return MIN(howmany(scaled, 1 << EDGE_BITS), UINT64_MAX);
}

static void halve_row(u64 *row, u64 first_column)
{
	u64 merged[HEAT_COLUMNS] = {};

	for (u64 column = first_column; column < first_column + HEAT_COLUMNS; column++)
		merged[column / 2 % HEAT_COLUMNS] += row[column % HEAT_COLUMNS];
	memcpy(row, merged, sizeof(merged));
}

/* Samples from several CPUs come out of order, so the span may grow at either end. */
static void cover(struct heat_grid *grid, u64 time_ns)
{
	u64 first_ns = MIN(grid->first_ns, time_ns), last_ns = MAX(grid->last_ns, time_ns);

	while (unlikely(heat_column(grid, last_ns) - heat_column(grid, first_ns) >= HEAT_COLUMNS)) {
		for (int band = 0; band < NR_HEAT_BANDS; band++)
			for (int row = 0; row < HEAT_ROWS; row++)
				if (grid->rows[band][row])
					halve_row(grid->rows[band][row],
						  heat_column(grid, grid->first_ns));
		grid->doublings++;
	}
	grid->first_ns = first_ns;
	grid->last_ns = last_ns;
}

void heat_grid_add(struct heat_grid *grid, u64 time_ns, s64 value)
{
	u64 magnitude = value < 0 ? -(u64)value : (u64)value;
	u64 **row = &grid->rows[HEAT_ZERO + COMPARE(value, 0)][heat_row(magnitude ?: 1)];

	if (unlikely(!grid->count++)) {
		grid->first_ns = grid->last_ns = time_ns;
		grid->min = grid->max = value;
	}
	grid->min = MIN(grid->min, value);
	grid->max = MAX(grid->max, value);
	cover(grid, time_ns);
	if (unlikely(!*row))
		*row = xcalloc(HEAT_COLUMNS, sizeof(**row));
	(*row)[heat_column(grid, time_ns) % HEAT_COLUMNS]++;
}

void heat_grid_free(struct heat_grid *grid)
{
	for (int band = 0; band < NR_HEAT_BANDS; band++)
		for (int row = 0; row < HEAT_ROWS; row++)
			free(grid->rows[band][row]);
}
