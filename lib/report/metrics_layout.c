// SPDX-License-Identifier: GPL-2.0-only
/* From a sheet's columns to the names, units and types of its metrics. */
#include <ctype.h>

#include "report/metrics_private.h"

/* Bounds are fixed, so that the histograms of all rows and machines can be added. */
#define DURATION_FIRST_BITS 8 /* 255 ns */
#define DURATION_LAST_BITS 36 /* 69 s */
#define NUMBER_FIRST_BITS (-1)
#define NUMBER_LAST_BITS 40

/* Appends the runs of ASCII letters and digits in @text, in lower case, each after a '_'. */
static void write_words(const char *text, struct writer *out)
{
	for (bool in_word = false; *text; text++) {
		bool belongs = isascii(*text) && isalnum(*text);

		if (belongs && !in_word && out->len)
			writer_char(out, '_');
		if (belongs)
			writer_char(out, (char)tolower(*text));
		in_word = belongs;
	}
}

static bool drop_suffix(struct writer *name, const char *suffix)
{
	size_t len = strlen(suffix);

	if (name->len < len || !streq(writer_text(name) + name->len - len, suffix))
		return false;
	name->len -= len;
	return true;
}

static bool take_name(struct hash *taken, const char *name)
{
	struct digest key = {};
	size_t before = taken->len;

	digest_string(&key, name);
	hash_insert(taken, &key);
	return taken->len > before;
}

/* @stem and @unit, with a number between them if that name is taken. */
static char *unique_name(struct hash *taken, const char *stem, const char *unit)
{
	char *name = xasprintf("%s%s", stem, unit);

	for (unsigned int number = 2; !take_name(taken, name); number++) {
		free(name);
		name = xasprintf("%s_%u%s", stem, number, unit);
	}
	return name;
}

static bool is_one_of(const char *word, const char *const *list)
{
	while (*list && !streq(*list, word))
		list++;
	return *list;
}

static bool is_label(const struct column *column)
{
	/* A label that is or holds numbers would make a new series in each report. */
	bool steady = column->type == COLUMN_TEXT && column->measure != COLUMN_FIGURE;

	return column->name &&
	       (column->role == COLUMN_KEY || (column->role == COLUMN_LABEL && steady));
}

static void add_labels(struct metric_table *table, const struct sheet *sheet)
{
	static const char *const reserved[] = { "le",	    "quantile", "job",
						"instance", "overflow", NULL };
	__cleanup(hash_free) struct hash taken;

	hash_init(&taken, sizeof(struct digest), 0);
	vec_for_each(column, &sheet->columns) {
		__cleanup(writer_free) struct writer words = {};
		__autofree char *name = NULL;
		const char *text;

		if (!is_label(column))
			continue;
		write_words(column->name, &words);
		text = writer_text(&words);
		name = xasprintf("%s%s", isalpha(*text) && !is_one_of(text, reserved) ? "" : "key_",
				 text);
		vec_push(&table->labels,
			 { unique_name(&taken, name, ""), column - sheet->columns.at });
	}
}

static enum column_measure measure_of_word(const char *word)
{
	static const char *const figures[] = { "avg", "mean",  "median", "stddev", "percent",
					       "pct", "share", "ratio",	 "rate",   "per",
					       "ipc", "hz",    "mhz",	 "age",	   NULL };

	if (streq(word, "min"))
		return COLUMN_LEAST;
	if (streq(word, "max") || streq(word, "peak"))
		return COLUMN_GREATEST;
	if (is_one_of(word, figures) || (word[0] == 'p' && isdigit(word[1])))
		return COLUMN_FIGURE;
	return COLUMN_SUM;
}

/* What to divide a cell by, for the metric's base unit. */
static u64 scale_of(enum column_type type)
{
	return type == COLUMN_SHARE ? 1000000000 : type == COLUMN_HUNDREDTHS ? 100 : 1;
}

static enum column_measure measure_of(const struct column *column)
{
	__cleanup(writer_free) struct writer words = {};
	enum column_measure measure = COLUMN_SUM;

	if (column->measure != COLUMN_AS_NAMED)
		return column->measure;
	if (scale_of(column->type) > 1)
		return COLUMN_FIGURE;
	write_words(column->name, &words);
	writer_text(&words);
	for (char *rest = words.buf; rest && measure == COLUMN_SUM;)
		measure = measure_of_word(strsep(&rest, "_"));
	return measure;
}

struct unit {
	const char *suffix, *base;
	u64 per_base;
};

/* Takes the column's unit off the end of @name. */
static struct unit take_unit(struct writer *name, enum column_type type)
{
	static const struct unit units[] = {
		{ "_ns", "_seconds", NSEC_PER_SEC },
		{ "_us", "_seconds", NSEC_PER_SEC / NSEC_PER_USEC },
		{ "_ms", "_seconds", NSEC_PER_SEC / NSEC_PER_MSEC },
		{ "_percent", "_ratio", 100 },
	};
	bool timed = type == COLUMN_DURATION || type == COLUMN_DURATION_HIST;

	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		if (drop_suffix(name, units[i].suffix))
			return units[i];
	return timed ? units[0] : (struct unit){ "", "", 1 };
}

static size_t find_sum(const struct sheet *sheet, const char *name)
{
	vec_for_each(column, &sheet->columns)
		if (column->role == COLUMN_VALUE && column->name && streq(column->name, name))
			return column - sheet->columns.at;
	return NO_COLUMN;
}

static void shape_hist(struct metric_table *table, struct family *family, const struct sheet *sheet,
		       struct writer *name)
{
	const struct column *column = &sheet->columns.at[family->column];
	bool timed = column->type == COLUMN_DURATION_HIST;
	int last_bits = timed ? DURATION_LAST_BITS : NUMBER_LAST_BITS;

	write_words(timed ? "duration" : "value", name);
	family->help = xstrdup("Distribution over all reports");
	family->first_bits = timed ? DURATION_FIRST_BITS : NUMBER_FIRST_BITS;
	family->nr_buckets = last_bits - family->first_bits + 2;
	family->sum_column = find_sum(sheet, timed ? "total_ns" : "total");
	table->values_per_row += HIST_BUCKETS + family->nr_buckets;
	table->series_per_row += family->nr_buckets + 1 + (family->sum_column != NO_COLUMN);
}

static void shape_number(struct metric_table *table, struct family *family,
			 const struct column *column, struct writer *name)
{
	__cleanup(writer_free) struct writer words = {};
	bool sum;

	write_words(column->name, name);
	write_words(column->name, &words);
	family->measure = measure_of(column);
	sum = family->measure == COLUMN_SUM;
	family->help = xasprintf("Column %s, %s", writer_text(&words),
				 sum ? "summed over all reports" : "in the latest report");
	table->values_per_row += sum ? COUNTER_VALUES : GAUGE_VALUES;
	table->series_per_row++;
}

static void add_family(struct metric_table *table, const char *prefix, const struct sheet *sheet,
		       const struct column *column, struct hash *taken)
{
	struct family family = { .column = column - sheet->columns.at,
				 .at = table->values_per_row };
	__cleanup(writer_free) struct writer name = {};
	struct unit unit;

	writer_string(&name, prefix);
	if (column_is_hist(column))
		shape_hist(table, &family, sheet, &name);
	else
		shape_number(table, &family, column, &name);
	unit = take_unit(&name, column->type);
	family.per_unit = unit.per_base * scale_of(column->type);
	drop_suffix(&name, "_total");
	family.name = unique_name(taken, writer_text(&name), unit.base);
	vec_push(&table->families, family);
}

static bool is_metric(const struct column *column)
{
	bool number = column->type == COLUMN_INTEGER || column->type == COLUMN_DURATION ||
		      scale_of(column->type) > 1;

	return column->role == COLUMN_VALUE && (column_is_hist(column) || (number && column->name));
}

void metric_table_lay_out(struct metric_table *table, const char *profiler,
			  const struct sheet *sheet, struct hash *taken)
{
	__cleanup(writer_free) struct writer prefix = {};

	write_words("kscope", &prefix);
	if (!sheet->name || !skip_prefix(sheet->name, profiler))
		write_words(profiler, &prefix);
	write_words(sheet->name ?: "", &prefix);
	add_labels(table, sheet);
	vec_for_each(column, &sheet->columns)
		if (is_metric(column))
			add_family(table, writer_text(&prefix), sheet, column, taken);
}
