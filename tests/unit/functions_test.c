// SPDX-License-Identifier: GPL-2.0-only
/* The tables of functions from constructed stacks, against sums that are worked out directly. */
#include <inttypes.h>

#include <kscope/monitor.h>
#include <kscope/sampling.h>
#include "base/brackets.h"
#include "profiler/functions/costs.h"
#include "report/report.h"
#include "stack/spaces.h"
#include "stack/stacks.h"
#include "symbol/kallsyms.h"
#include "unit.h"

#define NR_NAMES 12

struct fixture {
	struct kallsyms *kallsyms;
	struct machine machine;
	struct common_options options;
	struct output output;
	struct prof_dev dev;
	struct functions functions;
};

#define FIXTURE(name, ...)                                \
	__cleanup(fixture_free) struct fixture name = {}; \
	fixture_init(&name, (struct functions){ __VA_ARGS__ })

static void fixture_init(struct fixture *f, struct functions functions)
{
	__autoerror struct error err = {};

	f->kallsyms = kallsyms_new();
	f->machine.spaces = spaces_new(f->kallsyms);
	f->machine.stacks = stacks_new(f->machine.spaces, false);
	f->output.format = FORMAT_JSON;
	f->dev = (struct prof_dev){ .options = &f->options,
				    .machine = &f->machine,
				    .output = &f->output,
				    .profile = { .event = "cycles", .unit = PROFILE_EVENTS } };
	f->functions = functions;
	assert_int_equal(functions_open(&f->functions, &f->dev, false, &err), 0);
}

static void fixture_free(struct fixture *f)
{
	functions_close(&f->functions);
	stacks_free(f->machine.stacks);
	spaces_free(f->machine.spaces);
	kallsyms_free(f->kallsyms);
	writer_free(&f->output.results);
	writer_free(&f->output.messages);
	string_vec_free(&f->output.gaps);
}

static stack_id call(struct fixture *f, stack_id caller, u64 number)
{
	__autofree char *name = xasprintf("f%" PRIu64, number);

	return stacks_with_note(f->machine.stacks, caller, name);
}

static void add_hit(struct fixture *f, stack_id stack, u64 period)
{
	functions_add_hit(&f->functions, &(struct sample){ .stack = stack, .period = period });
}

static void sweep(struct fixture *f)
{
	stacks_begin_sweep(f->machine.stacks);
	functions_hold_stacks(&f->functions);
	stacks_sweep(f->machine.stacks);
}

static const char *report(struct fixture *f)
{
	struct report *report = report_new(&f->output, "test");

	report_begin(report, &(struct report_period){ .last = true });
	functions_report(&f->functions, report);
	report_end(report);
	report_free(report);
	return writer_text(&f->output.results);
}

/* The member @name of the first row that is about @function. */
static u64 value_of(const char *json, const char *function, const char *name)
{
	__autofree char *key = xasprintf("\"function\":\"%s\"", function);
	__autofree char *member = xasprintf("\"%s\":", name);
	const char *at = strstr(json, key);

	assert_non_null(at);
	at = strstr(at, member);
	assert_non_null(at);
	return strtoull(at + strlen(member), NULL, 10);
}

static void random_recursive_stacks_add_up_across_sweeps(void **state)
{
	FIXTURE(f, .limit = SIZE_MAX);
	struct cost self[NR_NAMES] = {}, total[NR_NAMES] = {};
	const char *json;
	u64 seed = 12;

	for (int i = 1; i <= 30000; i++) {
		struct cost cost = { 1, 1 + random_below(&seed, 1000000) };
		stack_id stack = NO_STACK;
		u64 leaf = 0, present = 0;

		for (u64 depth = 1 + random_below(&seed, 10); depth; depth--) {
			leaf = random_below(&seed, NR_NAMES);
			present |= 1U << leaf;
			stack = call(&f, stack, leaf);
		}
		add_hit(&f, stack, cost.weight);
		cost_add(&self[leaf], cost);
		for (int n = 0; n < NR_NAMES; n++)
			if (present & 1U << n)
				cost_add(&total[n], cost);
		if (i % 4000 == 0)
			sweep(&f);
	}
	json = report(&f);
	for (int n = 0; n < NR_NAMES; n++) {
		__autofree char *name = xasprintf("f%d", n);

		assert_int_equal(value_of(json, name, "self"), self[n].samples);
		assert_int_equal(value_of(json, name, "self_period"), self[n].weight);
		assert_int_equal(value_of(json, name, "total"), total[n].samples);
		assert_int_equal(value_of(json, name, "total_period"), total[n].weight);
	}
	assert_null(strstr(json, "_ns"));
}

static void a_counter_is_weighted_by_its_periods_and_is_not_time(void **state)
{
	FIXTURE(f, .limit = 5);

	f.output.format = FORMAT_TEXT;
	for (int i = 0; i < 3; i++)
		add_hit(&f, call(&f, NO_STACK, 1), 100);
	add_hit(&f, call(&f, NO_STACK, 2), 900);
	assert_string_equal(strchr(report(&f), '\n'),
			    "\nFunctions, by cycles: 1200 in 4 samples\n"
			    "  SELF%     SELF   TOTAL%  MODULE  FUNCTION\n"
			    "  75.00      900    75.00          f2\n"
			    "  25.00      300    25.00          f1\n");
}

static void the_tree_indents_at_forks_and_drops_rare_callers(void **state)
{
	FIXTURE(f, .callers = "f0");
	stack_id root = call(&f, NO_STACK, 9);

	f.output.format = FORMAT_TEXT;
	add_hit(&f, call(&f, call(&f, call(&f, root, 1), 0), 0), 700);
	add_hit(&f, call(&f, call(&f, call(&f, root, 2), 0), 5), 295);
	add_hit(&f, call(&f, call(&f, root, 3), 0), 5);
	add_hit(&f, root, 1000);
	assert_string_equal(strchr(report(&f), '\n'),
			    "\nCallers of f0, by cycles: 1000 in 3 samples\n"
			    " TOTAL%    TOTAL  MODULE  FUNCTION\n"
			    "  50.00     1000          f0\n"
			    "  35.00      700            |- f1\n"
			    "  35.00      700            |  f9\n"
			    "  14.75      295            `- f2\n"
			    "  14.75      295               f9\n");
}

static void many_stacks_are_freed_and_functions_past_the_limit_still_count(void **state)
{
	FIXTURE(f, .limit = 1);
	stack_id first = call(&f, NO_STACK, 0);
	__autovec frame_vec frames = {};

	for (u64 n = 0; n < COSTS_MAX_ENTRIES + 50; n++)
		add_hit(&f, call(&f, NO_STACK, n), 1);
	sweep(&f);
	stacks_frames(f.machine.stacks, first, &frames);
	assert_true(!frames.len || !streq(frames.at[0]->symbol, "f0"));
	assert_int_equal(value_of(report(&f), "[other functions]", "self"), 50);
	assert_int_equal(f.output.gaps.len, 1);
}

static void templates_are_dropped_and_operators_kept(void **state)
{
	static const struct {
		const char *name, *expected;
		unsigned int depth;
	} cases[] = {
		{ "a<b<c>, d<e> >::f<g>", "a#::f#" },
		{ "a<b<c>, d<e> >::f<g>", "a<b#, d# >::f<g>", 1 },
		{ "a<b>::operator<< <c>", "a#::operator<< #" },
		{ "a<b>::operator<=>", "a#::operator<=>" },
		{ "a<b::operator>, c>::operator->", "a#::operator->" },
		{ "<Vec<T> as Drop>::drop", "<Vec# as Drop>::drop" },
		{ "f<fn() -> u8>::g", "f#::g" },
		{ "<module>", "<module>" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		__cleanup(writer_free) struct writer out = {};

		write_without_templates(&out, cases[i].name, strlen(cases[i].name), cases[i].depth,
					"#");
		assert_string_equal(writer_text(&out), cases[i].expected);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_recursive_stacks_add_up_across_sweeps),
		cmocka_unit_test(a_counter_is_weighted_by_its_periods_and_is_not_time),
		cmocka_unit_test(the_tree_indents_at_forks_and_drops_rare_callers),
		cmocka_unit_test(many_stacks_are_freed_and_functions_past_the_limit_still_count),
		cmocka_unit_test(templates_are_dropped_and_operators_kept),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
