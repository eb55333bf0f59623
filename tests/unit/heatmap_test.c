// SPDX-License-Identifier: GPL-2.0-only
/* Heat maps keep every value, at any scale and over any time. */
#include "export/heatmap/heatmap.h"

#include <kscope/report.h>
#include "export/heatmap/heat_grid.h"
#include "scratch.h"

struct point {
	u64 time_ns;
	s64 value;
};

static char *picture_of(const char *unit, const struct point *points, size_t count)
{
	__cleanup(string_vec_free) string_vec written = {};
	__autoerror struct error err = {};
	struct heatmap *heatmap;

	assert_int_equal(heatmap_open("map", unit, &heatmap, &err), 0);
	for (size_t i = 0; i < count; i++)
		heatmap_add(heatmap, points[i].time_ns, points[i].value);
	assert_int_equal(heatmap_write(heatmap, &written, &err), 0);
	assert_int_equal(written.len, 2);
	heatmap_free(heatmap);
	return scratch_read("map.svg", NULL);
}

static void values_of_each_sign_get_a_line_and_a_cell(void **state)
{
	const struct point points[] = {
		{ 5000000, -3 }, { 5000001, 0 }, { 7000000, 1000 }, { 7000001, 1023 }
	};
	__autofree char *svg = picture_of("a<b", points, ARRAY_SIZE(points));

	assert_file_holds("map.lat", "5000000 -3\n5000001 0\n7000000 1000\n7000001 1023\n");
	assert_contains(svg, "4 events · values from -3 to 1,023");
	assert_contains(svg, ">1 event\nvalue: -3\ntime: 0.000 to 0.001 s");
	assert_contains(svg, ">1 event\nvalue: 0\ntime: 0.000 to 0.001 s");
	assert_contains(svg, ">2 events\nvalue: 940 to 1,023\ntime: 0.002 to 0.003 s");
	assert_contains(svg, "a&lt;b (log scale)");
}

static void no_values_still_give_both_files(void **state)
{
	__autofree char *svg = picture_of("ns", NULL, 0);

	assert_file_holds("map.lat", "");
	assert_contains(svg, ">0 events<");
}

static void an_abandoned_map_leaves_the_earlier_one(void **state)
{
	__autoerror struct error err = {};
	struct heatmap *heatmap;

	scratch_write("map.lat", "before");
	assert_int_equal(heatmap_open("map", "ns", &heatmap, &err), 0);
	heatmap_add(heatmap, 1, 1);
	heatmap_free(heatmap);
	assert_directory_holds("map.lat ");
	assert_file_holds("map.lat", "before");
}

static void each_magnitude_lies_within_its_row(void **state)
{
	u64 seed = 1;

	for (int i = 0; i < 100000; i++) {
		u64 magnitude = random_next(&seed) >> (1 + random_below(&seed, 63)) ?: 1;

		assert_in_range(magnitude, heat_row_floor(heat_row(magnitude)),
				heat_row_floor(heat_row(magnitude) + 1) - 1);
	}
}

static void doubling_keeps_each_event_in_its_column(void **state)
{
	for (u64 seed = 1; seed <= 50; seed++) {
		u64 random = seed, times_ns[1000], expected[HEAT_COLUMNS] = {};
		struct heat_grid grid = {};

		/* Ever further from the first, both ways. */
		for (size_t i = 0; i < ARRAY_SIZE(times_ns); i++) {
			u64 reach_ns = (i + 1) * seed * seed * NSEC_PER_MSEC;

			times_ns[i] = 9999 * NSEC_PER_SEC + random_below(&random, 2 * reach_ns) -
				      reach_ns;
			heat_grid_add(&grid, times_ns[i], 1);
		}
		for (size_t i = 0; i < ARRAY_SIZE(times_ns); i++)
			expected[heat_column(&grid, times_ns[i]) % HEAT_COLUMNS]++;
		assert_memory_equal(grid.rows[HEAT_POSITIVE][0], expected, sizeof(expected));
		assert_in_range(heat_column(&grid, grid.last_ns) -
					heat_column(&grid, grid.first_ns),
				HEAT_COLUMNS / 2, HEAT_COLUMNS - 1);
		heat_grid_free(&grid);
	}
}

static void the_cells_add_up_to_the_events(void **state)
{
	for (u64 seed = 1; seed <= 64; seed++) {
		struct point points[300] = { { 0, seed % 4 ? 1 : INT64_MIN },
					     { 0, seed % 8 ? 0 : INT64_MAX } };
		__autofree char *svg = NULL;
		u64 random = seed, sum = 0;

		for (size_t i = 2; i < ARRAY_SIZE(points); i++) {
			points[i].time_ns = random_next(&random) >> (seed % 40);
			points[i].value =
				(s64)random_next(&random) >> (63 - random_below(&random, seed));
		}
		svg = picture_of(seed % 2 ? "ns" : "bytes", points, ARRAY_SIZE(points));
		for (char *at = strstr(svg, "id=\"cells\""); (at = strstr(at, "<title>"));)
			sum += strtoull(at + strlen("<title>"), &at, 10);
		assert_int_equal(sum, ARRAY_SIZE(points));
		assert_null(strstr(svg, "nan"));
		assert_null(strstr(svg, "=\"-"));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(values_of_each_sign_get_a_line_and_a_cell),
		scratch_test(no_values_still_give_both_files),
		scratch_test(an_abandoned_map_leaves_the_earlier_one),
		cmocka_unit_test(each_magnitude_lies_within_its_row),
		cmocka_unit_test(doubling_keeps_each_event_in_its_column),
		scratch_test(the_cells_add_up_to_the_events),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
