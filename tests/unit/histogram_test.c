// SPDX-License-Identifier: GPL-2.0-only
/* Histograms against sorted copies of their values. */
#include "aggregate/histogram.h"

#include <kscope/plan.h>
#include "unit.h"

DEFINE_CLEANUP(struct histogram *, histogram_free)
#define __autohistogram __cleanup(histogram_freep)

static int compare_wide(const void *a, const void *b)
{
	return COMPARE(*(const __int128 *)a, *(const __int128 *)b);
}

static __int128 widen(u64 value, bool is_signed)
{
	return is_signed ? (__int128)(s64)value : (__int128)value;
}

static void assert_within_1_percent(__int128 got, __int128 exact)
{
	__int128 error = got > exact ? got - exact : exact - got;

	if (error * 100 > (exact < 0 ? -exact : exact))
		fail_msg("%.0f is not within 1%% of %.0f", (double)got, (double)exact);
}

static void check_against_sorted(const u64 *values, size_t count, bool is_signed)
{
	__autohistogram struct histogram *histogram = histogram_new(is_signed);
	const struct histogram_figures *figures = histogram_figures(histogram);
	__autofree __int128 *sorted = xcalloc(count, sizeof(*sorted));
	__int128 total = 0;
	bool fits;

	for (size_t i = 0; i < count; i++) {
		histogram_add(histogram, values[i]);
		sorted[i] = widen(values[i], is_signed);
		total += sorted[i];
	}
	qsort(sorted, count, sizeof(*sorted), compare_wide);

	assert_int_equal(figures->count, count);
	assert_int_equal(figures->total, (u64)total);
	assert_int_equal(figures->min, (u64)sorted[0]);
	assert_int_equal(figures->max, (u64)sorted[count - 1]);
	for (unsigned int percent = 1; percent <= 100; percent++)
		assert_within_1_percent(widen(histogram_percentile(histogram, percent), is_signed),
					sorted[howmany(count * percent, 100) - 1]);

	fits = widen(total, is_signed) == total;
	assert_int_equal(histogram_wrapped(histogram), !fits);
	if (fits)
		assert_int_equal(histogram_mean(histogram), (u64)(total / count));
	else if (!is_signed)
		assert_within_1_percent(histogram_mean(histogram), total / count);
}

static void percentiles_are_within_1_percent(void **state)
{
	u64 seed = 1, values[300];

	for (int round = 0; round < 600; round++) {
		size_t count = 1 + random_below(&seed, ARRAY_SIZE(values));
		unsigned int least_shift = random_below(&seed, 64);
		bool is_signed = round % 2;

		for (size_t i = 0; i < count; i++) {
			u64 bits = random_next(&seed);
			unsigned int shift = least_shift + random_below(&seed, 64 - least_shift);

			values[i] = is_signed ? (u64)((s64)bits >> shift) : bits >> shift;
		}
		check_against_sorted(values, count, is_signed);
	}
}

static void extremes_of_either_sign_keep_their_order(void **state)
{
	static const u64 values[] = {
		0, 1, 127, 128, -1, -1, -127, -128, INT64_MAX, INT64_MAX, INT64_MIN, INT64_MIN,
	};

	check_against_sorted(values, ARRAY_SIZE(values), true);
	check_against_sorted(values, ARRAY_SIZE(values), false);
}

static void one_repeated_value_is_every_percentile(void **state)
{
	__autohistogram struct histogram *histogram = histogram_new(false);

	for (int i = 0; i < 10; i++)
		histogram_add(histogram, 4096);
	assert_int_equal(histogram_percentile(histogram, 50), 4096);
}

static void empty_histogram_reads_as_zeroes(void **state)
{
	__autohistogram struct histogram *histogram = histogram_new(true);

	histogram_add_figures(histogram, 0, 0, INT64_MAX, INT64_MIN);
	assert_int_equal(histogram_figures(histogram)->min, 0);
	assert_int_equal(histogram_percentile(histogram, 99), 0);
	assert_int_equal(histogram_mean(histogram), 0);
	assert_false(histogram_wrapped(histogram));
}

static void buckets_from_elsewhere_follow_the_documented_numbering(void **state)
{
	__autohistogram struct histogram *histogram = histogram_new(true);

	/* 1000 has a shift of 3, and its bucket holds 1000 to 1007. */
	histogram_add_bucket(histogram, -(3 * 64 + 125), 30);
	histogram_add_bucket(histogram, 5, 30);
	histogram_add_figures(histogram, 60, -30000 + 150, -1007, 5);
	histogram_add_bucket(histogram, 3 * 64 + 125, 40);
	histogram_add_figures(histogram, 40, 40120, 1000, 1007);

	assert_int_equal(histogram_percentile(histogram, 30), -1004);
	assert_int_equal(histogram_percentile(histogram, 31), 5);
	assert_int_equal(histogram_percentile(histogram, 61), 1004);
	assert_int_equal(histogram_figures(histogram)->min, -1007);
	assert_int_equal(histogram_mean(histogram), 102);
}

static void memory_follows_the_powers_of_two_in_use(void **state)
{
	__autohistogram struct histogram *histogram = histogram_new(false);
	size_t bytes = 0, empty;

	histogram_charge(histogram, &bytes);
	empty = bytes;
	assert_in_range(empty, 1, 1024);
	for (u64 value = 1024; value < 4096; value++)
		histogram_add(histogram, value);
	assert_int_equal(bytes - empty, 2 * 64 * sizeof(u64));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(percentiles_are_within_1_percent),
		cmocka_unit_test(extremes_of_either_sign_keep_their_order),
		cmocka_unit_test(one_repeated_value_is_every_percentile),
		cmocka_unit_test(empty_histogram_reads_as_zeroes),
		cmocka_unit_test(buckets_from_elsewhere_follow_the_documented_numbering),
		cmocka_unit_test(memory_follows_the_powers_of_two_in_use),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
