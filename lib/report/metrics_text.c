// SPDX-License-Identifier: GPL-2.0-only
/* Metrics in version 0.0.4 of Prometheus's text format. */
#include "report/metrics_private.h"

/* One family, or the negative part of a counter, as it is being written. */
struct block {
	const struct metric_table *table;
	const struct family *family;
	const char *suffix;
	bool begun;
	struct writer *out;
};

static void write_heading(struct writer *out, const char *name, const char *suffix,
			  const char *type, const char *help)
{
	writer_printf(out, "# HELP %s%s %s\n# TYPE %s%s %s\n", name, suffix, help, name, suffix,
		      type);
}

void metric_write_heading(struct writer *out, const char *name, const char *help)
{
	bool counter = streq(strrchr(name, '_'), "_total");

	write_heading(out, name, "", counter ? "counter" : "gauge", help);
}

void metric_write(struct writer *out, const char *name, const char *help, double value)
{
	metric_write_heading(out, name, help);
	writer_printf(out, "%s %.15g\n", name, value);
}

/* Exact, since @per_unit is a power of ten. */
static void write_value(metric_value value, u64 per_unit, struct writer *out)
{
	metric_value magnitude = MAX(value, -value), whole = magnitude / per_unit;
	u64 rest = magnitude % per_unit;

	writer_string(out, value < 0 ? "-" : "");
	if (whole > UINT64_MAX)
		writer_printf(out, "%.17g", (double)whole);
	else
		writer_u64(out, whole);
	if (!rest || whole > UINT64_MAX)
		return;
	writer_char(out, '.');
	for (u64 place = per_unit / 10; rest; rest %= place, place /= 10)
		writer_char(out, (char)('0' + rest / place));
}

/* A family that has no series has no heading either. Leaves the braces open. */
static void begin_series(struct block *block, const char *suffix, const char *type,
			 const struct metric_row *row)
{
	if (!block->begun)
		write_heading(block->out, block->family->name, block->suffix, type,
			      block->family->help);
	block->begun = true;
	writer_string(block->out, block->family->name);
	writer_string(block->out, suffix);
	writer_char(block->out, '{');
	writer_string(block->out, row->labels);
}

static void end_series(struct block *block, metric_value value, u64 per_unit)
{
	writer_string(block->out, "} ");
	write_value(value, per_unit, block->out);
	writer_char(block->out, '\n');
}

static void write_counter(struct block *block, const struct metric_row *row)
{
	begin_series(block, block->suffix, "counter", row);
	end_series(block, row->values[block->family->at + COUNTER_POSITIVE],
		   block->family->per_unit);
}

static void write_negative(struct block *block, const struct metric_row *row)
{
	metric_value value = row->values[block->family->at + COUNTER_NEGATIVE];

	if (!value)
		return;
	begin_series(block, block->suffix, "counter", row);
	end_series(block, value, block->family->per_unit);
}

static void write_gauge(struct block *block, const struct metric_row *row)
{
	const metric_value *values = &row->values[block->family->at];

	if (row->interval != block->table->interval || !values[GAUGE_ROWS] ||
	    (block->family->measure == COLUMN_FIGURE && values[GAUGE_ROWS] > 1))
		return;
	begin_series(block, "", "gauge", row);
	end_series(block, values[GAUGE_VALUE], block->family->per_unit);
}

static void write_hist(struct block *block, const struct metric_row *row)
{
	const struct family *family = block->family;
	const metric_value *values = &row->values[family->at];
	metric_value count = 0;

	for (unsigned int i = 0; i < family->nr_buckets; i++) {
		int bits = family->first_bits + (int)i;

		count += values[HIST_BUCKETS + i];
		begin_series(block, "_bucket", "histogram", row);
		writer_string(block->out, *row->labels ? ",le=\"" : "le=\"");
		if (i + 1 == family->nr_buckets)
			writer_string(block->out, "+Inf");
		else
			write_value(bits < 0 ? -1 : (INT64_C(1) << bits) - 1, family->per_unit,
				    block->out);
		writer_char(block->out, '"');
		end_series(block, count, 1);
	}
	if (family->sum_column != NO_COLUMN) {
		begin_series(block, "_sum", "histogram", row);
		end_series(block, values[HIST_SUM], family->per_unit);
	}
	begin_series(block, "_count", "histogram", row);
	end_series(block, count, 1);
}

static void write_block(struct block block,
			void (*write_row)(struct block *, const struct metric_row *))
{
	vec_for_each(row, &block.table->rows)
		write_row(&block, *row);
	if (block.table->overflow)
		write_row(&block, block.table->overflow);
}

static void write_family(const struct metric_table *table, const struct family *family,
			 struct writer *out)
{
	struct block block = { table, family, "", .out = out };

	if (family->measure != COLUMN_SUM) {
		write_block(block, family->nr_buckets ? write_hist : write_gauge);
		return;
	}
	block.suffix = "_total";
	write_block(block, write_counter);
	block.suffix = "_negative_total";
	write_block(block, write_negative);
}

void metrics_write(const struct metrics *metrics, struct writer *out)
{
	vec_for_each(table, &metrics->tables)
		vec_for_each(family, &(*table)->families)
			write_family(*table, family, out);
	metric_write(out, "kscope_series", "Series that count against the limit",
		     (double)metrics->nr_series);
	metric_write(out, "kscope_series_limit", "The value of --max-series",
		     (double)metrics->max_series);
	metric_write(out, "kscope_expired_series_total", "Idle series that made room for new ones",
		     (double)metrics->expired_series);
	metric_write(out, "kscope_overflowed_rows_total",
		     "Rows of reports that were summed as overflow",
		     (double)metrics->overflowed_rows);
	metric_write(out, "kscope_lost_rows_total", "Rows of tables beyond the limit on tables",
		     (double)metrics->lost_rows);
}
