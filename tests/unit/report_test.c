// SPDX-License-Identifier: GPL-2.0-only
/* Reports as text, as JSON and on the screen. */
#include "report/report.h"

#include <locale.h>

#include "unit.h"

#define HOSTILE "\033[2J\"\\\n\xff"

/* Without a spool, the output keeps what is written to it. */
struct fixture {
	struct output output;
	struct report *report;
};

static int set_up(void **state)
{
	struct fixture *f = *state = NEW(struct fixture);

	f->report = report_new(&f->output, "demo");
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *f = *state;

	report_free(f->report);
	writer_free(&f->output.results);
	string_vec_free(&f->output.gaps);
	free(f);
	return 0;
}

/* What was written since the last call. */
static const char *written(struct fixture *f)
{
	const char *text = writer_text(&f->output.results);

	f->output.results.len = 0;
	return text;
}

static const char *after_the_time(struct fixture *f)
{
	const char *text = written(f);

	assert_true(strspn(text, "0123456789-:. ") >= WALL_TIME_LEN);
	return text + WALL_TIME_LEN;
}

struct task {
	s64 id, sum;
	const char *comm;
};

static void report_tasks(struct fixture *f, struct report_period period, const struct task *tasks,
			 size_t count)
{
	struct report *report = f->report;

	report_begin(report, &period);
	report_show_events(report);
	report_column(report, KEY_COLUMN(COLUMN_INTEGER, "id", "ID", .sort_rank = 2));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "sum", "SUM", .sort_rank = 1));
	report_column(report, LABEL_COLUMN(COLUMN_TEXT, "comm", "COMM"));
	for (size_t i = 0; i < count; i++) {
		report_signed(report, tasks[i].id);
		report_signed(report, tasks[i].sum);
		report_text(report, tasks[i].comm);
	}
	report_end(report);
}

static const struct task tasks[] = {
	{ 3, INT64_MIN, NULL },
	{ 0, 5, HOSTILE },
	{ -1, 5, "a b" },
	{ 7, 9, "" },
};

static void text_is_sorted_aligned_and_escaped(void **state)
{
	report_tasks(*state, (struct report_period){ 12, .lost = 3 }, tasks, ARRAY_SIZE(tasks));
	assert_string_equal(after_the_time(*state),
			    "  sample 12 events, lost 3\n"
			    "     ID                   SUM  COMM\n"
			    "      7                     9\n"
			    "     -1                     5  a b\n"
			    "      0                     5  \\x1b[2J\"\\\\n\\xff\n"
			    "      3  -9223372036854775808\n");
}

static void json_has_keys_values_and_labels(void **state)
{
	struct fixture *f = *state;

	f->output.format = FORMAT_JSON;
	report_tasks(f, (struct report_period){}, tasks, 2);
	assert_string_equal(
		written(f),
		"{\"type\":\"row\",\"table\":\"demo\",\"interval\":0,\"key\":{\"id\":0},"
		"\"values\":{\"sum\":5},"
		"\"labels\":{\"comm\":\"\\u001b[2J\\\"\\\\\\n\xef\xbf\xbd\"}}\n"
		"{\"type\":\"row\",\"table\":\"demo\",\"interval\":0,\"key\":{\"id\":3},"
		"\"values\":{\"sum\":-9223372036854775808},\"labels\":{\"comm\":null}}\n");
}

static void empty_report_prints_nothing_but_takes_its_number(void **state)
{
	struct fixture *f = *state;

	report_tasks(f, (struct report_period){}, NULL, 0);
	f->output.format = FORMAT_JSON;
	report_tasks(f, (struct report_period){}, NULL, 0);
	assert_string_equal(written(f), "");
	report_tasks(f, (struct report_period){}, tasks, 1);
	assert_contains(written(f), "\"interval\":2,");
}

static void report_odd_columns(struct report *report)
{
	report_begin(report, &(struct report_period){});
	report_column(report, KEY_COLUMN(COLUMN_INTEGER, "n", "KEY"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "n", "N"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, .name = "n_2"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "n", "N"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, .title = "\"TEXT\"\t"));
	for (u64 i = 0; i < 5; i++)
		report_unsigned(report, i < 2 ? UINT64_MAX : i);
	report_end(report);
}

static void names_are_unique_and_columns_can_keep_to_one_format(void **state)
{
	struct fixture *f = *state;

	report_odd_columns(f->report);
	assert_string_equal(after_the_time(f),
			    "\n"
			    "               KEY                     N      N_3  \"TEXT\"\\t\n"
			    "0xffffffffffffffff  18446744073709551615        3         4\n");
	f->output.format = FORMAT_JSON;
	report_odd_columns(f->report);
	assert_contains(written(f),
			"\"key\":{\"n\":18446744073709551615},"
			"\"values\":{\"n\":18446744073709551615,\"n_2\":2,\"n_3\":3}}\n");
}

static void report_slices(struct report *report, size_t nr_slices)
{
	static const u64 counts[] = { 1, 200, 0, 4, 5, 6, 7, 8, 9 };

	report_begin(report, &(struct report_period){});
	report_column(report, KEY_COLUMN(COLUMN_INTEGER, "cpu", "[CPU]"));
	report_column(report, KEY_COLUMN(COLUMN_TEXT, "event", "event"));
	report_column(report, VALUE_COLUMN(COLUMN_SERIES, "slices", "slices"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "count", "total"));
	for (size_t row = 0; row < 4; row++) {
		report_signed(report, row / 2 * 10);
		report_text(report, row % 2 ? "out" : "incoming");
		report_series(report, counts + row, nr_slices);
		report_unsigned(report, counts[row] + counts[row + 1]);
	}
	report_end(report);
}

static void series_are_stacked_off_a_terminal(void **state)
{
	struct fixture *f = *state;

	report_slices(f->report, 2);
	assert_string_equal(after_the_time(f), "\n"
					       "cpu  0  incoming   1|200 | total 201\n"
					       "cpu  0  out      200|  0 | total 200\n"
					       "cpu 10  incoming   0|  4 | total 4\n"
					       "cpu 10  out        4|  5 | total 9\n");
	f->output.format = FORMAT_JSON;
	report_slices(f->report, 2);
	assert_contains(written(f), "\"values\":{\"count\":201},\"slices\":[1,200]}\n");
}

static void few_slices_go_side_by_side_where_they_fit(void **state)
{
	struct fixture *f = *state;

	f->output.columns = 26;
	report_slices(f->report, 2);
	assert_string_equal(after_the_time(f), "\n"
					       "[CPU] | incoming |     out\n"
					       "    0 |    1 200 | 200   0\n"
					       "   10 |    0   4 |   4   5\n");
	f->output.columns = 25;
	report_slices(f->report, 2);
	assert_contains(written(f), "| total ");
	f->output.columns = 500;
	report_slices(f->report, 6);
	assert_contains(written(f), "| total ");
}

static void use_screen(struct fixture *f, unsigned int columns, unsigned int rows)
{
	f->output = (struct output){ .terminal = true, .columns = columns, .rows = rows };
	report_use_screen(f->report);
	assert_contains(written(f), "demo is counting");
}

static void screen_shortens_text_by_whole_characters(void **state)
{
	struct fixture *f = *state;
	const struct task wide = { 1, 1, "/中文中文中文中文中文/end" };

	use_screen(f, 35, 10);
	report_tasks(f, (struct report_period){}, &wide, 1);
	assert_contains(written(f), "\n      1        1  ...文中文中文/end\n\033[J");
}

static void narrow_or_shared_screen_gets_plain_text(void **state)
{
	struct fixture *f = *state;

	use_screen(f, 30, 10);
	report_tasks(f, (struct report_period){}, tasks, ARRAY_SIZE(tasks));
	assert_contains(after_the_time(f), "-9223372036854775808\n");
	report_redraw(f->report);
	assert_string_equal(written(f), "");

	f->output.columns = 80;
	f->output.shared = true;
	report_tasks(f, (struct report_period){}, tasks, ARRAY_SIZE(tasks));
	assert_null(strchr(after_the_time(f), '\033'));
}

static void scraps_at_exit_do_not_replace_the_table(void **state)
{
	struct fixture *f = *state;
	const char *text;

	use_screen(f, 80, 10);
	report_tasks(f, (struct report_period){ 100 }, &(struct task){ 1, 100, "busy" }, 1);
	written(f);
	report_tasks(f, (struct report_period){ 100 }, NULL, 0);
	assert_null(strstr(written(f), "busy"));

	report_tasks(f, (struct report_period){ 101, true }, &(struct task){ 2, 1, "scrap" }, 1);
	text = written(f);
	assert_contains(text, "sample 101 events");
	assert_contains(text, "busy");
}

static void only_report_of_a_run_is_shown_whole(void **state)
{
	struct fixture *f = *state;

	use_screen(f, 80, 4);
	report_tasks(f, (struct report_period){ 4, true }, tasks, ARRAY_SIZE(tasks));
	assert_contains(after_the_time(f), "-9223372036854775808\n");
}

static void burst_at_exit_replaces_the_table(void **state)
{
	struct fixture *f = *state;

	use_screen(f, 80, 10);
	report_tasks(f, (struct report_period){ 100 }, &(struct task){ 1, 100, "busy" }, 1);
	written(f);
	report_tasks(f, (struct report_period){ 150, true }, &(struct task){ 2, 50, "burst" }, 1);
	assert_contains(written(f), "burst");
}

static void screen_makes_room_to_repeat_the_gaps(void **state)
{
	struct fixture *f = *state;
	const char *text;

	use_screen(f, 80, 7);
	vec_push(&f->output.gaps, xstrdup("the table was full"));
	report_tasks(f, (struct report_period){}, tasks, ARRAY_SIZE(tasks));
	text = written(f);
	assert_contains(text, "(3 of 4 rows)");
	assert_contains(text, "\033[Jkscope: the table was full\n");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(text_is_sorted_aligned_and_escaped),
		TEST(json_has_keys_values_and_labels),
		TEST(empty_report_prints_nothing_but_takes_its_number),
		TEST(names_are_unique_and_columns_can_keep_to_one_format),
		TEST(series_are_stacked_off_a_terminal),
		TEST(few_slices_go_side_by_side_where_they_fit),
		TEST(screen_shortens_text_by_whole_characters),
		TEST(narrow_or_shared_screen_gets_plain_text),
		TEST(scraps_at_exit_do_not_replace_the_table),
		TEST(only_report_of_a_run_is_shown_whole),
		TEST(burst_at_exit_replaces_the_table),
		TEST(screen_makes_room_to_repeat_the_gaps),
	};

	setlocale(LC_CTYPE, "C.UTF-8");
	return cmocka_run_group_tests(tests, NULL, NULL);
}
