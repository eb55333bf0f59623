// SPDX-License-Identifier: GPL-2.0-only
/* Draws a heat grid as SVG. Negative values, zeroes and positive ones each get a band. */
#include <kscope/report.h>
#include "export/heatmap/heat_grid.h"
#include "export/flame/svg.h"

#define PLOT_LEFT 110
#define PLOT_TOP 72
#define PLOT_WIDTH 960
#define PLOT_HEIGHT 480
#define PLOT_BOTTOM (PLOT_TOP + PLOT_HEIGHT)
#define LEGEND_LEFT (PLOT_LEFT + PLOT_WIDTH + 20)
#define MAX_DRAWN_ROWS 72
#define ZERO_HEIGHT 20
#define BAND_GAP 8
#define TICK_SPACING 24

static const char style[] = "svg:root { width: 100%; height: 100% }\n"
			    "text { font: 12px system-ui, sans-serif; fill: #57606a }\n"
			    ".title { font-size: 17px; font-weight: 600; fill: #1f2328 }\n"
			    ".band { fill: #f6f7f9 }\n"
			    "line { stroke: #d8dce1 }\n"
			    "#cells { shape-rendering: crispEdges }\n"
			    "#cells rect:hover { fill: #0969da }\n";

static const char *const shades[] = { "#fbe08e", "#fccb6e", "#fcb35b", "#f88f46", "#ec693c",
				      "#d6453d", "#b22b48", "#841c4e", "#501346" };

/* Rows of the grid from `low` up to, but without, `high`. */
struct band {
	enum heat_band kind;
	unsigned int low, high;
	double top, height;
};

struct cell {
	const struct band *band;
	unsigned int low, high;
	u64 column, count;
};

struct drawing {
	const struct heat_grid *grid;
	const char *unit;
	struct writer *out;
	VEC(struct band) bands; /* from the top */
	VEC(struct cell) cells;
	unsigned int step; /* rows of the grid to a cell */
	u64 first_column, nr_columns, column_ns;
	u64 shade_floors[ARRAY_SIZE(shades)];
	size_t nr_shades;
};

/* Among the small integers most rows hold none, and belong to the row beneath them. */
static unsigned int next_row(unsigned int row, unsigned int step)
{
	row += step;
	while (row < HEAT_ROWS && heat_row_floor(row) == heat_row_floor(row + step))
		row += step;
	return row;
}

/* Returns how many rows the bands span, that of the zeroes aside. */
static unsigned int find_bands(struct drawing *d)
{
	unsigned int nr_rows = 0;

	d->bands.len = 0;
	for (int kind = HEAT_POSITIVE; kind >= HEAT_NEGATIVE; kind--) {
		struct band band = { kind, HEAT_ROWS };

		for (unsigned int row = 0; row < HEAT_ROWS; row++) {
			if (!d->grid->rows[kind][row])
				continue;
			band.low = MIN(band.low, row - row % d->step);
			band.high = next_row(row - row % d->step, d->step);
		}
		if (!band.high)
			continue;
		vec_push(&d->bands, band);
		nr_rows += kind == HEAT_ZERO ? 0 : band.high - band.low;
	}
	return nr_rows;
}

static void place_bands(struct drawing *d)
{
	double top = PLOT_TOP, room = PLOT_HEIGHT;
	unsigned int nr_rows;

	for (d->step = 1; (nr_rows = find_bands(d)) > MAX_DRAWN_ROWS * d->step;)
		d->step *= 2;
	room -= BAND_GAP * (d->bands.len - 1) + (d->grid->rows[HEAT_ZERO][0] ? ZERO_HEIGHT : 0);
	vec_for_each(band, &d->bands) {
		band->top = top;
		if (band->kind == HEAT_ZERO)
			band->height = nr_rows ? ZERO_HEIGHT : PLOT_HEIGHT;
		else
			band->height = room * (band->high - band->low) / nr_rows;
		top += band->height + BAND_GAP;
	}
}

static double row_y(const struct band *band, double row)
{
	double share = (row - band->low) / (band->high - band->low);

	return band->top + band->height * (band->kind == HEAT_NEGATIVE ? share : 1 - share);
}

static void gather_row(struct drawing *d, const struct band *band, unsigned int low,
		       unsigned int high)
{
	u64 *const *rows = d->grid->rows[band->kind];

	for (u64 column = 0; column < d->nr_columns; column++) {
		struct cell cell = { band, low, high, column };

		for (unsigned int row = low; row < high; row++)
			if (rows[row])
				cell.count += rows[row][(d->first_column + column) % HEAT_COLUMNS];
		if (cell.count)
			vec_push(&d->cells, cell);
	}
}

/* Shades are spaced by a constant factor, so that a lone outlier shows beside the dense cells. */
static void choose_shades(struct drawing *d)
{
	u64 most = 1;

	vec_for_each(cell, &d->cells)
		most = MAX(most, cell->count);
	for (size_t i = 0; i < ARRAY_SIZE(shades); i++) {
		u64 floor = heat_row_floor(heat_row(most) * i / ARRAY_SIZE(shades));

		if (!i || floor > d->shade_floors[d->nr_shades - 1])
			d->shade_floors[d->nr_shades++] = floor;
	}
}

static const char *shade_of(const struct drawing *d, u64 count)
{
	size_t level = d->nr_shades - 1, last = ARRAY_SIZE(shades) - 1;

	while (d->shade_floors[level] > count)
		level--;
	return shades[d->nr_shades > 1 ? level * last / (d->nr_shades - 1) : last / 2];
}

static void write_value(const struct drawing *d, bool negative, u64 magnitude)
{
	writer_string(d->out, negative ? "-" : "");
	if (streq(d->unit, "ns"))
		write_duration(d->out, magnitude);
	else
		write_grouped(d->out, magnitude);
}

static void write_range(const struct drawing *d, const struct cell *cell)
{
	bool negative = cell->band->kind == HEAT_NEGATIVE;
	u64 least = heat_row_floor(cell->low), most = heat_row_floor(cell->high) - 1;

	if (cell->band->kind == HEAT_ZERO)
		least = most = 0;
	write_value(d, negative, negative ? most : least);
	if (least == most)
		return;
	writer_string(d->out, " to ");
	write_value(d, negative, negative ? least : most);
}

static void draw_cell(const struct drawing *d, const struct cell *cell)
{
	double width = (double)PLOT_WIDTH / d->nr_columns, column_s = d->column_ns / 1e9;
	double from = row_y(cell->band, cell->low), to = row_y(cell->band, cell->high);

	writer_printf(
		d->out,
		"<rect x=\"%.2f\" y=\"%.2f\" width=\"%.2f\" height=\"%.2f\" fill=\"%s\"><title>",
		PLOT_LEFT + cell->column * width, MIN(from, to), width,
		MAX(from, to) - MIN(from, to), shade_of(d, cell->count));
	write_grouped(d->out, cell->count);
	writer_printf(d->out, " event%s\nvalue: ", cell->count == 1 ? "" : "s");
	write_range(d, cell);
	writer_printf(d->out, "\ntime: %.3f to %.3f s</title></rect>\n", cell->column * column_s,
		      (cell->column + 1) * column_s);
}

static void draw_value_tick(const struct drawing *d, const struct band *band, double y, u64 value)
{
	writer_printf(d->out,
		      "<line x1=\"%d\" x2=\"%d\" y1=\"%.1f\" y2=\"%.1f\"/>"
		      "<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">",
		      PLOT_LEFT - 5, PLOT_LEFT + PLOT_WIDTH, y, y, PLOT_LEFT - 9, y + 4);
	if (value >= NSEC_PER_SEC * (streq(d->unit, "ns") ? 1000000 : 1))
		writer_printf(d->out, "%s%.3g", band->kind == HEAT_NEGATIVE ? "-" : "",
			      (double)value);
	else
		write_value(d, band->kind == HEAT_NEGATIVE, value);
	writer_string(d->out, "</text>\n");
}

/* Marks round values, as many as there is room for; or the band's edge if none lies in it. */
static void draw_value_axis(const struct drawing *d, const struct band *band)
{
	double row_height = band->height / (band->high - band->low), free_row = band->low;
	double octave_height = row_height * HEAT_OCTAVE_ROWS;
	const char *digits = octave_height > 200	  ? "123456789" :
			     octave_height > TICK_SPACING ? "125" :
							    "1";

	for (u64 power = 1; power <= INT64_MAX / 9; power *= 10) {
		for (const char *digit = digits; *digit; digit++) {
			u64 value = (*digit - '0') * power;
			/* A small integer's cell is tall, and its mark goes in the middle. */
			double row = (heat_row_exact(value) + heat_row_exact(value + 1)) / 2;

			if (row < free_row || row >= band->high)
				continue;
			draw_value_tick(d, band, row_y(band, row), value);
			free_row = row + TICK_SPACING / row_height;
		}
	}
	if (free_row == band->low)
		draw_value_tick(d, band, row_y(band, band->low), heat_row_floor(band->low));
}

static void draw_time_axis(const struct drawing *d)
{
	u64 span_ns = d->nr_columns * d->column_ns, step_ns = HEAT_FIRST_COLUMN_NS;

	/* 1, 2, 5, 10 and so on. */
	for (int i = 0; span_ns / step_ns > 12; i++)
		step_ns = i % 3 == 1 ? step_ns / 2 * 5 : step_ns * 2;
	for (u64 tick = 0; tick <= span_ns / step_ns; tick++) {
		double x = PLOT_LEFT + (double)PLOT_WIDTH * tick * step_ns / span_ns;

		writer_printf(d->out,
			      "<line x1=\"%.1f\" x2=\"%.1f\" y1=\"%d\" y2=\"%d\"/>"
			      "<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">%g</text>\n",
			      x, x, PLOT_BOTTOM, PLOT_BOTTOM + 6, x, PLOT_BOTTOM + 20,
			      tick * step_ns / 1e9);
	}
	writer_printf(d->out,
		      "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\">seconds since the first event"
		      "</text>\n",
		      PLOT_LEFT + PLOT_WIDTH / 2, PLOT_BOTTOM + 42);
}

static void draw_legend(const struct drawing *d)
{
	writer_printf(d->out, "<text x=\"%d\" y=\"%d\">events in a cell</text>\n", LEGEND_LEFT,
		      PLOT_TOP + 10);
	for (size_t level = 0; level < d->nr_shades; level++) {
		int y = PLOT_TOP + 20 * (d->nr_shades - level);

		writer_printf(d->out,
			      "<rect x=\"%d\" y=\"%d\" width=\"16\" height=\"20\" fill=\"%s\"/>"
			      "<text x=\"%d\" y=\"%d\">≥ ",
			      LEGEND_LEFT, y, shade_of(d, d->shade_floors[level]), LEGEND_LEFT + 22,
			      y + 14);
		write_grouped(d->out, d->shade_floors[level]);
		writer_string(d->out, "</text>\n");
	}
}

static void draw_heading(const struct drawing *d, const char *title)
{
	const struct heat_grid *grid = d->grid;

	writer_printf(d->out, "<text class=\"title\" x=\"%d\" y=\"30\">", PLOT_LEFT);
	write_xml_raw(d->out, title);
	writer_printf(d->out, "</text>\n<text id=\"summary\" x=\"%d\" y=\"52\">", PLOT_LEFT);
	write_grouped(d->out, grid->count);
	writer_string(d->out, grid->count == 1 ? " event" : " events");
	if (grid->count) {
		writer_string(d->out, " · values from ");
		write_value(d, grid->min < 0, grid->min < 0 ? -(u64)grid->min : (u64)grid->min);
		writer_string(d->out, " to ");
		write_value(d, grid->max < 0, grid->max < 0 ? -(u64)grid->max : (u64)grid->max);
		writer_string(d->out, " · each column is ");
		write_duration(d->out, d->column_ns);
	}
	writer_printf(
		d->out,
		"</text>\n<text transform=\"translate(28 %d) rotate(-90)\" text-anchor=\"middle\">",
		PLOT_TOP + PLOT_HEIGHT / 2);
	write_xml_raw(d->out, streq(d->unit, "ns") ? "time" : d->unit);
	writer_string(d->out, " (log scale)</text>\n");
}

static void draw_plot(struct drawing *d)
{
	place_bands(d);
	vec_for_each(band, &d->bands) {
		writer_printf(
			d->out,
			"<rect class=\"band\" x=\"%d\" y=\"%.1f\" width=\"%d\" height=\"%.1f\"/>\n",
			PLOT_LEFT, band->top, PLOT_WIDTH, band->height);
		if (band->kind == HEAT_ZERO)
			draw_value_tick(d, band, band->top + band->height / 2, 0);
		else
			draw_value_axis(d, band);
		for (unsigned int row = band->low; row < band->high; row = next_row(row, d->step))
			gather_row(d, band, row, next_row(row, d->step));
	}
	choose_shades(d);
	writer_string(d->out, "<g id=\"cells\">\n");
	vec_for_each(cell, &d->cells)
		draw_cell(d, cell);
	writer_string(d->out, "</g>\n");
	draw_time_axis(d);
	draw_legend(d);
}

void heat_grid_draw(const struct heat_grid *grid, const char *title, const char *unit,
		    struct writer *out)
{
	struct drawing d = { .grid = grid, .unit = unit, .out = out };

	d.first_column = heat_column(grid, grid->first_ns);
	d.nr_columns = heat_column(grid, grid->last_ns) - d.first_column + 1;
	d.column_ns = HEAT_FIRST_COLUMN_NS << grid->doublings;
	svg_begin(out, "width=\"1200\" height=\"610\" viewBox=\"0 0 1200 610\"", title, style);
	draw_heading(&d, title);
	if (grid->count)
		draw_plot(&d);
	writer_string(out, "</svg>\n");
	vec_free(&d.bands);
	vec_free(&d.cells);
}
