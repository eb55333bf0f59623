// SPDX-License-Identifier: GPL-2.0-only
/* Constructed sheets, and the metrics that they become. */
#include "report/metrics.h"
#include "report/sheet.h"
#include "unit.h"

struct fixture {
	struct metrics *metrics;
	struct sheet sheet;
	struct writer text;
};

static void fixture_free(struct fixture *f)
{
	metrics_free(f->metrics);
	sheet_free(&f->sheet);
	writer_free(&f->text);
}

#define FIXTURE(f, max_series)                                                  \
	__cleanup(fixture_free) struct fixture f = { metrics_new(max_series) }; \
	sheet_add_column(&f.sheet, KEY_COLUMN(COLUMN_INTEGER, "id"))

static void add_value(struct fixture *f, const char *name)
{
	sheet_add_column(&f->sheet, VALUE_COLUMN(COLUMN_INTEGER, name));
}

/* A row with @value in every column but the key. */
static void add_row(struct fixture *f, u64 id, s64 value)
{
	vec_push(&f->sheet.cells, { .number = id });
	for (size_t i = 1; i < f->sheet.columns.len; i++)
		vec_push(&f->sheet.cells, { .number = value, .is_signed = true });
}

static void end_interval(struct fixture *f, u64 now_ns)
{
	sheet_sort(&f->sheet);
	metrics_begin(f->metrics, NULL, now_ns);
	metrics_add(f->metrics, NULL, "my-tool", &f->sheet);
	f->sheet.cells.len = f->sheet.rows.len = f->text.len = 0;
	metrics_write(f->metrics, &f->text);
}

static bool has(struct fixture *f, const char *series)
{
	__autofree char *line = xasprintf("\nkscope_my_tool_%s", series);

	return strstr(writer_text(&f->text), line);
}

static void names_are_valid_distinct_and_in_base_units(void **state)
{
	FIXTURE(f, 100);

	add_value(&f, "total_ns");
	add_value(&f, "wait_us");
	add_value(&f, "Len*2");
	add_value(&f, "len+2");
	sheet_add_column(&f.sheet, VALUE_COLUMN(COLUMN_HUNDREDTHS, "hit_percent"));
	sheet_add_column(&f.sheet, VALUE_COLUMN(COLUMN_SHARE, "share"));
	sheet_add_column(&f.sheet, KEY_COLUMN(COLUMN_INTEGER, "le"));
	add_row(&f, 1, 1250);
	end_interval(&f, 1);
	assert_true(has(&f, "seconds_total{id=\"1\",key_le=\"1250\"} 0.00000125\n"));
	assert_true(has(&f, "wait_seconds_total{id=\"1\",key_le=\"1250\"} 0.00125\n"));
	assert_true(has(&f, "share{id=\"1\",key_le=\"1250\"} 0.00000125\n"));
	assert_true(has(&f, "len_2_total{"));
	assert_true(has(&f, "len_2_2_total{"));
	assert_true(has(&f, "hit_ratio{id=\"1\",key_le=\"1250\"} 0.125\n"));
}

static void gauges_merge_as_their_measure_allows_and_last_one_report(void **state)
{
	FIXTURE(f, 100);

	add_value(&f, "min");
	add_value(&f, "max");
	add_value(&f, "p99");
	sheet_add_column(&f.sheet, VALUE_COLUMN(COLUMN_INTEGER, "bytes", .measure = COLUMN_LEVEL));
	add_row(&f, 1, 5);
	add_row(&f, 1, 7);
	add_row(&f, 2, 9);
	end_interval(&f, 1);
	assert_true(has(&f, "min{id=\"1\"} 5\n") && has(&f, "max{id=\"1\"} 7\n"));
	assert_true(has(&f, "bytes{id=\"1\"} 12\n") && has(&f, "p99{id=\"2\"} 9\n"));
	assert_false(has(&f, "p99{id=\"1\"}"));

	add_row(&f, 1, 6);
	end_interval(&f, 2);
	assert_true(has(&f, "max{id=\"1\"} 6\n") && has(&f, "bytes{id=\"1\"} 6\n"));
	assert_false(has(&f, "max{id=\"2\"}"));
}

static void a_counter_never_falls_nor_wraps_nor_counts_a_missing_cell(void **state)
{
	FIXTURE(f, 100);

	add_value(&f, "ret");
	add_row(&f, 1, 10);
	add_row(&f, 1, -3);
	add_row(&f, 1, 99);
	vec_last(&f.sheet.cells)->is_null = true;
	for (int i = 0; i < 4; i++)
		add_row(&f, 2, INT64_MAX);
	end_interval(&f, 1);
	assert_true(has(&f, "ret_total{id=\"1\"} 10\n"));
	assert_true(has(&f, "ret_negative_total{id=\"1\"} 3\n"));
	assert_true(has(&f, "ret_total{id=\"2\"} 3.6893488147419103e+19\n"));
}

static void only_an_idle_row_makes_room_for_a_new_one(void **state)
{
	FIXTURE(f, 2);

	add_value(&f, "hits");
	add_row(&f, 1, 1);
	add_row(&f, 2, 1);
	end_interval(&f, 1);
	add_row(&f, 3, 10);
	add_row(&f, 2, 1);
	end_interval(&f, METRICS_IDLE_NS);
	assert_true(has(&f, "hits_total{overflow=\"true\"} 10\n"));

	add_row(&f, 3, 20);
	add_row(&f, 4, 5);
	end_interval(&f, METRICS_IDLE_NS + 1);
	assert_false(has(&f, "hits_total{id=\"1\"}"));
	assert_true(has(&f, "hits_total{id=\"2\"} 2\n") && has(&f, "hits_total{id=\"3\"} 20\n"));
	assert_true(has(&f, "hits_total{overflow=\"true\"} 15\n"));
}

static void series_add_up_to_all_rows_whatever_the_limit(void **state)
{
	u64 seed = 7;

	for (size_t limit = 1; limit < 40; limit++) {
		FIXTURE(f, limit);
		u64 given = 0, served = 0;
		size_t series = 0;

		add_value(&f, "hits");
		for (u64 now_ns = 1; now_ns < 20; now_ns++) {
			for (u64 rows = random_below(&seed, 10); rows; rows--) {
				u32 value = random_next(&seed);

				add_row(&f, random_below(&seed, 30), value);
				given += value;
			}
			end_interval(&f, now_ns);
		}
		for (const char *at = writer_text(&f.text); (at = strstr(at, "} ")); series++)
			served += strtoull(++at, NULL, 10);
		assert_int_equal(served, given);
		assert_in_range(series, 1, limit + 1);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_are_valid_distinct_and_in_base_units),
		cmocka_unit_test(gauges_merge_as_their_measure_allows_and_last_one_report),
		cmocka_unit_test(a_counter_never_falls_nor_wraps_nor_counts_a_missing_cell),
		cmocka_unit_test(only_an_idle_row_makes_room_for_a_new_one),
		cmocka_unit_test(series_add_up_to_all_rows_whatever_the_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
