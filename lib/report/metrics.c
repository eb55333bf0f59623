// SPDX-License-Identifier: GPL-2.0-only
/* Adds each sheet's rows to those of the same labels, within the limit on series. */
#include "report/metrics_private.h"
#include "base/kernel_address.h"

struct metrics *metrics_new(size_t max_series)
{
	struct metrics *metrics = NEW(struct metrics);

	metrics->max_series = max_series;
	hash_init(&metrics->names, sizeof(struct digest), 0);
	return metrics;
}

static struct metric_row *row_new(const struct metric_table *table, const char *labels)
{
	struct metric_row *row =
		xcalloc(1, sizeof(*row) + table->values_per_row * sizeof(*row->values));

	row->labels = xstrdup(labels);
	return row;
}

static void row_free(struct metric_row *row)
{
	if (row)
		free(row->labels);
	free(row);
}

static void metric_table_free(struct metric_table *table)
{
	vec_for_each(label, &table->labels)
		free(label->name);
	vec_for_each(family, &table->families) {
		free(family->name);
		free(family->help);
	}
	vec_for_each(row, &table->rows)
		row_free(*row);
	row_free(table->overflow);
	vec_free(&table->labels);
	vec_free(&table->families);
	vec_free(&table->rows);
	hash_free(&table->by_labels);
	free(table);
}

void metrics_free(struct metrics *metrics)
{
	vec_for_each(table, &metrics->tables)
		metric_table_free(*table);
	vec_free(&metrics->tables);
	hash_free(&metrics->names);
	free(metrics);
}

void metrics_begin(struct metrics *metrics, const struct report *report, u64 now_ns)
{
	metrics->now_ns = now_ns;
	vec_for_each(table, &metrics->tables)
		(*table)->interval += (*table)->report == report;
}

static struct digest layout_of(const struct sheet *sheet)
{
	struct digest layout = {};

	digest_string(&layout, sheet->name ?: "");
	vec_for_each(column, &sheet->columns) {
		digest_word(&layout, column->role << 8 | column->type);
		digest_string(&layout, column->name ?: "");
	}
	return layout;
}

/* NULL if it is new, and there are too many. */
static struct metric_table *find_table(struct metrics *metrics, const struct report *report,
				       const char *profiler, const struct sheet *sheet)
{
	struct digest layout = layout_of(sheet);
	struct metric_table *table;

	vec_for_each(each, &metrics->tables)
		if ((*each)->report == report && !memcmp(&(*each)->layout, &layout, sizeof(layout)))
			return *each;
	if (metrics->tables.len == METRICS_MAX_TABLES)
		return NULL;
	table = NEW(struct metric_table);
	*table = (struct metric_table){ report, layout };
	hash_init(&table->by_labels, sizeof(struct digest), sizeof(struct metric_row *));
	metric_table_lay_out(table, profiler, sheet, &metrics->names);
	vec_push(&metrics->tables, table);
	return table;
}

/* Escaped as for a terminal, which leaves valid UTF-8 on one line, and then for the quotes. */
static void write_label_text(const char *text, size_t len, struct writer *out)
{
	size_t start = out->len, end, specials = 0;
	char copy[METRICS_MAX_LABEL_BYTES + 32];

	len = MIN(len, sizeof(copy));
	/* Before the cut, which may fall inside an address. */
	hide_kernel_addresses(memcpy(copy, text, len), len);
	write_escaped(out, copy, MIN(len, METRICS_MAX_LABEL_BYTES));
	end = out->len;
	for (size_t at = start; at < end; at++)
		specials += out->buf[at] == '\\' || out->buf[at] == '"';
	writer_repeat(out, '\\', specials);
	while (specials) {
		char c = out->buf[--end];

		out->buf[end + specials] = c;
		if (c == '\\' || c == '"')
			out->buf[end + --specials] = '\\';
	}
}

static void write_labels(const struct metric_table *table, const struct sheet *sheet,
			 const struct cell *cells, struct writer *out)
{
	vec_for_each(label, &table->labels) {
		struct cell cell = cells[label->column];

		writer_string(out, out->len ? "," : "");
		writer_string(out, label->name);
		writer_string(out, "=\"");
		if (sheet->columns.at[label->column].type == COLUMN_TEXT) {
			write_label_text(sheet_text(sheet, cell), cell.len, out);
		} else if (!cell.is_null) {
			cell.number = hide_kernel_address(cell.number, cell.is_signed);
			cell_write_integer(cell, out);
		}
		writer_char(out, '"');
	}
}

static struct digest key_of(const char *labels)
{
	struct digest key = {};

	digest_string(&key, labels);
	return key;
}

static void drop_idle_rows(struct metrics *metrics, struct metric_table *table)
{
	size_t kept = 0;

	vec_for_each(row, &table->rows) {
		struct digest key;

		if (metrics->now_ns - (*row)->seen_ns < METRICS_IDLE_NS ||
		    table->interval - (*row)->interval <= 1) {
			table->rows.at[kept++] = *row;
			continue;
		}
		key = key_of((*row)->labels);
		hash_remove(&table->by_labels, &key);
		row_free(*row);
		metrics->nr_series -= table->series_per_row;
		metrics->expired_series += table->series_per_row;
	}
	table->rows.len = kept;
}

static bool make_room(struct metrics *metrics, size_t series)
{
	if (metrics->nr_series + series > metrics->max_series &&
	    metrics->swept_ns != metrics->now_ns) {
		metrics->swept_ns = metrics->now_ns;
		vec_for_each(table, &metrics->tables)
			drop_idle_rows(metrics, *table);
	}
	return metrics->nr_series + series <= metrics->max_series;
}

static struct metric_row *find_row(struct metrics *metrics, struct metric_table *table,
				   const char *labels)
{
	struct digest key = key_of(labels);
	struct metric_row **known = hash_find(&table->by_labels, &key), *row;

	if (known)
		return *known;
	if (!make_room(metrics, table->series_per_row)) {
		metrics->overflowed_rows++;
		table->overflow = table->overflow ?: row_new(table, "overflow=\"true\"");
		return table->overflow;
	}
	row = row_new(table, labels);
	*(struct metric_row **)hash_insert(&table->by_labels, &key) = row;
	vec_push(&table->rows, row);
	metrics->nr_series += table->series_per_row;
	return row;
}

static void add_hist(const struct family *family, const struct sheet *sheet,
		     const struct cell *cells, metric_value *values)
{
	struct cell cell = cells[family->column];
	const u64 *counts = &sheet->counts.at[cell.at];
	int first = (int)counts[0] - REPORT_HIST_ZERO - family->first_bits;

	for (int i = 0; i < (int)cell.len; i++)
		values[HIST_BUCKETS + MIN(MAX(first + i, 0), (int)family->nr_buckets - 1)] +=
			counts[1 + i];
	if (family->sum_column != NO_COLUMN)
		values[HIST_SUM] += cell_integer(cells[family->sum_column]);
}

static void add_to_gauge(enum column_measure measure, metric_value number, metric_value *values)
{
	metric_value *value = &values[GAUGE_VALUE];

	if (!values[GAUGE_ROWS]++)
		*value = number;
	else if (measure == COLUMN_LEVEL)
		*value += number;
	else
		*value = measure == COLUMN_LEAST ? MIN(*value, number) : MAX(*value, number);
}

static void add_row(const struct metric_table *table, const struct sheet *sheet,
		    const struct cell *cells, struct metric_row *row)
{
	vec_for_each(family, &table->families) {
		metric_value *values = &row->values[family->at];
		struct cell cell = cells[family->column];
		metric_value number = cell.is_null ? 0 : cell_integer(cell);

		if (family->nr_buckets) {
			add_hist(family, sheet, cells, values);
		} else if (family->measure == COLUMN_SUM) {
			values[number < 0 ? COUNTER_NEGATIVE : COUNTER_POSITIVE] +=
				MAX(number, -number);
		} else {
			if (row->interval != table->interval)
				values[GAUGE_ROWS] = 0;
			if (!cell.is_null)
				add_to_gauge(family->measure, number, values);
		}
	}
	row->interval = table->interval;
}

void metrics_add(struct metrics *metrics, const struct report *report, const char *profiler,
		 const struct sheet *sheet)
{
	__cleanup(writer_free) struct writer labels = {};
	struct metric_table *table;

	if (!sheet->rows.len)
		return;
	table = find_table(metrics, report, profiler, sheet);
	if (!table)
		metrics->lost_rows += sheet->rows.len;
	if (!table || !table->families.len)
		return;
	vec_for_each(cells, &sheet->rows) {
		struct metric_row *row;

		labels.len = 0;
		write_labels(table, sheet, *cells, &labels);
		row = find_row(metrics, table, writer_text(&labels));
		row->seen_ns = metrics->now_ns;
		add_row(table, sheet, *cells, row);
	}
}
