// SPDX-License-Identifier: GPL-2.0-only
/* Plans, run on constructed samples. */
#include "aggregate/ring_engine.h"

#include "aggregate/plan.h"
#include "aggregate/table.h"
#include "unit.h"

struct record {
	s32 id;
	u32 bytes;
	char name[16];
	char path[400];
};

struct fixture {
	struct expr_env env;
	struct expr_scope scope;
	struct event events[2];
	struct plan *plan;
	struct table *table;
	struct ring_engine *engine;
	struct error err;
};

static int set_up(void **state)
{
	static const struct expr_var vars[] = {
		{ "id", EXPR_FIELD, offsetof(struct record, id), 4, .is_signed = true },
		{ "bytes", EXPR_FIELD, offsetof(struct record, bytes), 4 },
		{ "name", EXPR_ARRAY, offsetof(struct record, name), 1, 16, .is_text = true },
		{ "path", EXPR_ARRAY, offsetof(struct record, path), 1, 400, .is_text = true },
	};
	struct fixture *f = *state = NEW(struct fixture);

	f->scope.env = &f->env;
	for (size_t i = 0; i < ARRAY_SIZE(vars); i++)
		expr_scope_add(&f->scope, &vars[i]);
	expr_scope_add_task(&f->scope);
	f->events[0] = (struct event){ .full_name = "test:first" };
	f->events[1] = (struct event){ .full_name = "test:second", .index = 1 };
	f->plan = plan_new(3);
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *f = *state;

	ring_engine_free(f->engine);
	table_free(f->table);
	plan_free(f->plan);
	expr_scope_free(&f->scope);
	error_clear(&f->err);
	free(f);
	return 0;
}

static struct expr *compile(struct fixture *f, const char *text)
{
	struct expr *expr = NULL;

	if (text && expr_compile(&f->scope, text, &expr, &f->err) < 0)
		fail_msg("%s", f->err.text);
	return expr;
}

static struct plan_rule *add_rule(struct fixture *f, const char *key)
{
	struct plan_rule *rule = plan_add_rule(f->plan, &f->events[f->plan->rules.len]);

	plan_rule_key(rule, compile(f, key));
	return rule;
}

static void add_value(struct fixture *f, struct plan_rule *rule, enum plan_op op, const char *text)
{
	plan_rule_update(rule, plan_add_value(f->plan, op), compile(f, text));
}

static const struct tally *start(struct fixture *f)
{
	assert_int_equal(plan_finish(f->plan, &f->err), 0);
	f->table = table_new(f->plan);
	f->engine = ring_engine_new(f->plan, f->table);
	return ring_engine_tally(f->engine);
}

static void hit(struct fixture *f, unsigned int event, struct record record)
{
	struct sample sample = { &f->events[event], .input = { &record, sizeof(record) } };

	ring_engine_add(f->engine, &sample, 1);
}

static const union table_value *by_number(struct fixture *f, u64 key)
{
	table_for_each(row, f->table)
		if (table_key_number(f->table, row, 0) == key)
			return row;
	return NULL;
}

static const union table_value *by_text(struct fixture *f, const char *key)
{
	table_for_each(row, f->table)
		if (streq(table_key_text(f->table, row, 0), key))
			return row;
	return NULL;
}

static void each_kind_of_value_is_updated(void **state)
{
	struct fixture *f = *state;
	struct plan_rule *rule = add_rule(f, "id");
	const union table_value *row;
	const struct tally *tally;

	add_value(f, rule, PLAN_COUNT, NULL);
	add_value(f, rule, PLAN_SUM, "bytes");
	add_value(f, rule, PLAN_DISTRIBUTION, "id * (long)bytes");
	add_value(f, rule, PLAN_LABEL, "name");
	tally = start(f);
	hit(f, 0, (struct record){ -1, 10, "earlier" });
	hit(f, 0, (struct record){ -1, 30, "later" });
	hit(f, 0, (struct record){ 0, 5, "zero" });

	row = by_number(f, -1);
	assert_int_equal(row[0].sum, 2);
	assert_int_equal(row[1].sum, 40);
	assert_int_equal(histogram_figures(row[2].histogram)->min, -30);
	assert_int_equal(histogram_figures(row[2].histogram)->max, -10);
	assert_string_equal(row[3].label, "earlier");
	assert_int_equal(by_number(f, 0)[1].sum, 5);
	assert_int_equal(tally->events, 3);
}

static void events_share_a_row_and_a_signed_key_wins(void **state)
{
	struct fixture *f = *state;

	add_value(f, add_rule(f, "bytes"), PLAN_COUNT, NULL);
	add_value(f, add_rule(f, "id"), PLAN_COUNT, NULL);
	start(f);
	hit(f, 0, (struct record){ .bytes = 7 });
	hit(f, 1, (struct record){ .id = 7 });
	hit(f, 1, (struct record){ .id = 7 });

	assert_int_equal(f->plan->keys[0].kind, EXPR_SIGNED);
	assert_int_equal(by_number(f, 7)[0].sum, 1);
	assert_int_equal(by_number(f, 7)[1].sum, 2);
}

static void text_key_ignores_what_follows_its_end(void **state)
{
	struct fixture *f = *state;

	add_value(f, add_rule(f, "name"), PLAN_COUNT, NULL);
	add_value(f, add_rule(f, "path"), PLAN_COUNT, NULL);
	start(f);
	hit(f, 0, (struct record){ .name = "ls\0left over" });
	hit(f, 0, (struct record){ .name = "all 16 are taken" });
	hit(f, 0, (struct record){ .name = "ls" });
	hit(f, 1, (struct record){ .path = "ls" });

	assert_int_equal(by_text(f, "ls")[0].sum, 2);
	assert_int_equal(by_text(f, "ls")[1].sum, 1);
	assert_int_equal(by_text(f, "all 16 are taken")[0].sum, 1);
}

static void long_text_key_is_cut_and_counted(void **state)
{
	struct fixture *f = *state;
	struct record record = {};
	const struct tally *tally;

	add_value(f, add_rule(f, "path"), PLAN_COUNT, NULL);
	tally = start(f);
	memset(record.path, 'x', PLAN_MAX_TEXT);
	hit(f, 0, record);
	assert_int_equal(tally->cut, 0);
	record.path[PLAN_MAX_TEXT] = 'y';
	hit(f, 0, record);
	assert_int_equal(tally->cut, 1);

	record.path[PLAN_MAX_TEXT] = '\0';
	assert_int_equal(by_text(f, record.path)->sum, 2);
}

static void fault_updates_nothing(void **state)
{
	struct fixture *f = *state;
	struct plan_rule *rule = add_rule(f, "id");
	const struct tally *tally;

	add_value(f, rule, PLAN_COUNT, NULL);
	add_value(f, rule, PLAN_SUM, "100 / bytes");
	tally = start(f);
	hit(f, 0, (struct record){ 1, 4 });
	hit(f, 0, (struct record){ 1, 0 });
	hit(f, 0, (struct record){ 2, 0 });

	assert_int_equal(by_number(f, 1)[0].sum, 1);
	assert_int_equal(by_number(f, 1)[1].sum, 25);
	assert_null(by_number(f, 2));
	assert_int_equal(tally->events, 1);
	assert_int_equal(tally->faulted, 2);
	assert_contains(tally->fault, "100 / bytes");
}

static void full_table_counts_what_it_turns_away(void **state)
{
	struct fixture *f = *state;
	const struct tally *tally;

	add_value(f, add_rule(f, "id"), PLAN_COUNT, NULL);
	tally = start(f);
	for (int i = 0; i < 10; i++)
		hit(f, 0, (struct record){ i % 5 });
	assert_int_equal(tally->events, 6);
	assert_int_equal(tally->overflowed, 4);
}

static void counter_reading_stands_for_many_hits(void **state)
{
	struct fixture *f = *state;
	struct sample sample = { &f->events[0], .input.cpu = 3 };
	const struct tally *tally;

	add_value(f, add_rule(f, "_cpu"), PLAN_COUNT, NULL);
	tally = start(f);
	ring_engine_add(f->engine, &sample, 5000000000);
	assert_int_equal(by_number(f, 3)->sum, 5000000000);
	assert_int_equal(tally->events, 5000000000);
}

static void events_without_a_rule_are_ignored(void **state)
{
	struct fixture *f = *state;
	struct event foreign = { .index = 0 };
	const struct tally *tally;

	add_value(f, add_rule(f, "1"), PLAN_COUNT, NULL);
	tally = start(f);
	hit(f, 1, (struct record){});
	ring_engine_add(f->engine, &(struct sample){ &foreign }, 1);
	assert_null(table_next(f->table, NULL));
	assert_int_equal(tally->events, 0);
}

static void keys_of_different_types_are_refused(void **state)
{
	struct fixture *f = *state;

	add_rule(f, "id");
	add_rule(f, "name");
	assert_int_equal(plan_finish(f->plan, &f->err), -EINVAL);
	assert_contains(f->err.text, "'name' of test:second is text");
}

static void sum_of_text_is_refused(void **state)
{
	struct fixture *f = *state;

	add_value(f, add_rule(f, "id"), PLAN_SUM, "name");
	assert_int_equal(plan_finish(f->plan, &f->err), -EINVAL);
	assert_contains(f->err.text, "'name' is text");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(each_kind_of_value_is_updated),
		TEST(events_share_a_row_and_a_signed_key_wins),
		TEST(text_key_ignores_what_follows_its_end),
		TEST(long_text_key_is_cut_and_counted),
		TEST(fault_updates_nothing),
		TEST(full_table_counts_what_it_turns_away),
		TEST(counter_reading_stands_for_many_hits),
		TEST(events_without_a_rule_are_ignored),
		TEST(keys_of_different_types_are_refused),
		TEST(sum_of_text_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
