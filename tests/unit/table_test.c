// SPDX-License-Identifier: GPL-2.0-only
/* A table's rows, and its two bounds. */
#include "aggregate/table.h"

#include "aggregate/plan.h"
#include "unit.h"

struct fixture {
	struct plan *plan;
	struct table *table;
};

static void fixture_free(struct fixture *fixture)
{
	table_free(fixture->table);
	plan_free(fixture->plan);
}

#define __autofixture __cleanup(fixture_free)

/* One numeric key and one value. */
static struct fixture fixture_new(size_t max_rows, enum plan_op op)
{
	static struct event event;
	struct plan *plan = plan_new(max_rows);
	struct error err = {};

	plan_add_value(plan, op);
	plan_rule_key(plan_add_rule(plan, &event), expr_constant(0));
	assert_int_equal(plan_finish(plan, &err), 0);
	return (struct fixture){ plan, table_new(plan) };
}

static union table_value *row_of(struct fixture *fixture, u64 key)
{
	return table_row(fixture->table, &key);
}

static void rows_add_up_like_an_array(void **state)
{
	__autofixture struct fixture fixture = fixture_new(1000, PLAN_SUM);
	u64 seed = 2, expected[1000] = {};

	for (int i = 0; i < 5000; i++) {
		u64 slot = random_below(&seed, ARRAY_SIZE(expected));
		u64 amount = 1 + random_below(&seed, 100);

		expected[slot] += amount;
		row_of(&fixture, slot - 500)->sum += amount;
	}
	table_for_each(row, fixture.table) {
		u64 slot = table_key_number(fixture.table, row, 0) + 500;

		assert_int_equal(row->sum, expected[slot]);
		expected[slot] = 0;
	}
	for (size_t slot = 0; slot < ARRAY_SIZE(expected); slot++)
		assert_int_equal(expected[slot], 0);
}

static void full_table_serves_old_keys_and_empties_when_cleared(void **state)
{
	__autofixture struct fixture fixture = fixture_new(2, PLAN_LABEL);

	row_of(&fixture, 1)->label = xstrdup("one");
	row_of(&fixture, 2)->label = xstrdup("two");
	assert_null(row_of(&fixture, 3));
	assert_string_equal(row_of(&fixture, 1)->label, "one");

	table_clear(fixture.table);
	assert_null(table_next(fixture.table, NULL));
	assert_non_null(row_of(&fixture, 3));
	assert_null(row_of(&fixture, 1)->label);
}

static void histograms_stop_at_the_memory_bound(void **state)
{
	__autofixture struct fixture fixture = fixture_new(1 << 20, PLAN_DISTRIBUTION);
	const size_t pages_bytes = 58 * 64 * sizeof(u64);
	union table_value *row;
	u64 rows = 0;

	for (; (row = row_of(&fixture, rows)); rows++)
		for (int bit = 6; bit < 64; bit++)
			histogram_add(row->histogram, UINT64_C(1) << bit);
	assert_in_range(rows * pages_bytes, TABLE_MAX_HISTOGRAM_BYTES / 10 * 9,
			TABLE_MAX_HISTOGRAM_BYTES);
	assert_null(row_of(&fixture, 0));

	table_clear(fixture.table);
	assert_int_equal(histogram_figures(row_of(&fixture, 0)->histogram)->count, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rows_add_up_like_an_array),
		cmocka_unit_test(full_table_serves_old_keys_and_empties_when_cleared),
		cmocka_unit_test(histograms_stop_at_the_memory_bound),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
