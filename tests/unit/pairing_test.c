// SPDX-License-Identifier: GPL-2.0-only
/* Pairing rules, run on constructed streams. */
#include "aggregate/ring_engine.h"

#include "aggregate/plan.h"
#include "aggregate/table.h"
#include "unit.h"

enum { A, B, C, NR_EVENTS };

struct record {
	s32 id, role;
};

struct told {
	u64 key, ns;
	int why;
	s32 start_role, end_role;
};

struct fixture {
	struct expr_env env;
	struct event events[NR_EVENTS];
	struct plan *plan;
	struct table *table;
	struct ring_engine *engine;
	const struct tally *tally;
	VEC(struct told) pairs, unpaired;
	struct error err;
};

static s32 role_of(const struct sample *sample)
{
	return sample ? ((const struct record *)sample->record)->role : 0;
}

static void take_pair(void *arg, const struct pair *pair)
{
	struct fixture *f = arg;

	vec_push(&f->pairs, (struct told){ pair->start.key, pair->delay_ns, pair->outlier,
					   role_of(pair->start.sample), role_of(pair->end) });
}

static void take_unpaired(void *arg, const struct pair_start *start, enum unpaired why, u64 age_ns)
{
	struct fixture *f = arg;

	vec_push(&f->unpaired, (struct told){ start->key, age_ns, why, role_of(start->sample) });
}

static int set_up(void **state)
{
	static const struct expr_var vars[] = {
		{ "id", EXPR_FIELD, offsetof(struct record, id), 4, .is_signed = true },
		{ "role", EXPR_FIELD, offsetof(struct record, role), 4, .is_signed = true },
	};
	struct fixture *f = *state = NEW(struct fixture);

	for (unsigned int i = 0; i < NR_EVENTS; i++) {
		f->events[i] = (struct event){ .full_name = "test:event",
					       .index = i,
					       .scope = { &f->env } };
		for (size_t var = 0; var < ARRAY_SIZE(vars); var++)
			expr_scope_add(&f->events[i].scope, &vars[var]);
	}
	f->plan = plan_new(100);
	f->plan->pairing.hooks = (struct pair_hooks){ take_pair, take_unpaired, f };
	plan_add_value(f->plan, PLAN_DISTRIBUTION);
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *f = *state;

	ring_engine_free(f->engine);
	table_free(f->table);
	plan_free(f->plan);
	for (unsigned int i = 0; i < NR_EVENTS; i++)
		expr_scope_free(&f->events[i].scope);
	vec_free(&f->pairs);
	vec_free(&f->unpaired);
	error_clear(&f->err);
	free(f);
	return 0;
}

static struct expr *compile(struct fixture *f, unsigned int event, const char *text)
{
	struct expr *expr = NULL;

	if (pair_compile(&f->events[event], text, &expr, &f->err) < 0)
		fail_msg("%s", f->err.text);
	return expr;
}

/* Rows go by the start's tag. */
static void add_rule(struct fixture *f, unsigned int event, struct pair_steps_text text)
{
	struct plan_rule *rule;

	if (plan_add_pair_rule(f->plan, &f->events[event], &text, &rule, &f->err) < 0)
		fail_msg("%s", f->err.text);
	if (!text.pair_if)
		return;
	plan_rule_key(rule, compile(f, event, "_tag"));
	plan_rule_update(rule, 0, compile(f, event, "_delay_ns"));
}

static void start(struct fixture *f)
{
	assert_int_equal(plan_finish(f->plan, &f->err), 0);
	f->table = table_new(f->plan);
	f->engine = ring_engine_new(f->plan, f->table);
	f->tally = ring_engine_tally(f->engine);
}

static void start_a_to_b(struct fixture *f, const char *key)
{
	add_rule(f, A, (struct pair_steps_text){ key, .start_if = "1" });
	add_rule(f, B, (struct pair_steps_text){ key, .end_if = "1", .pair_if = "1" });
	start(f);
}

/* @id is also the hit's CPU and thread. */
static void hit_as(struct fixture *f, u64 time_ns, unsigned int event, s32 id, s32 role)
{
	struct record record = { id, role };
	struct sample sample = { &f->events[event], .time_ns = time_ns,
				 .input = { &record, sizeof(record), id, id, id } };

	ring_engine_add(f->engine, &sample, 1);
}

static void hit(struct fixture *f, u64 time_ns, unsigned int event, s32 id)
{
	hit_as(f, time_ns, event, id, 0);
}

static struct histogram_figures row_of(struct fixture *f, s64 tag)
{
	table_for_each(row, f->table)
		if (table_key_number(f->table, row, 0) == (u64)tag)
			return *histogram_figures(row->histogram);
	return (struct histogram_figures){};
}

#define assert_row(f, tag, count_, total_)                        \
	do {                                                      \
		assert_int_equal(row_of(f, tag).count, (count_)); \
		assert_int_equal(row_of(f, tag).total, (total_)); \
	} while (0)

#define assert_told(told, key_, ns_, why_)            \
	do {                                          \
		assert_int_equal((told).key, (key_)); \
		assert_int_equal((told).ns, (ns_));   \
		assert_int_equal((told).why, (why_)); \
	} while (0)

static void an_end_takes_the_latest_start_of_its_key_once(void **state)
{
	struct fixture *f = *state;

	start_a_to_b(f, "id");
	hit(f, 5, B, 1);
	hit(f, 10, A, 1);
	hit(f, 20, A, 2);
	hit(f, 30, A, 1);
	hit(f, 37, B, 1);
	hit(f, 40, B, 1);
	hit(f, 120, B, 2);

	assert_row(f, 0, 2, 7 + 100);
	assert_int_equal(f->tally->events, 2);
	assert_int_equal(f->unpaired.len, 1);
	assert_told(f->unpaired.at[0], 1, 20, UNPAIRED_REPLACED);
}

static void a_pair_needs_time_to_advance(void **state)
{
	struct fixture *f = *state;

	start_a_to_b(f, "id");
	hit(f, 10, A, 1);
	hit(f, 10, B, 1);
	hit(f, 20, A, 1);
	hit(f, 19, B, 1);

	assert_row(f, 0, 0, 0);
	assert_int_equal(f->tally->unpaired[UNPAIRED_ZERO_LENGTH], 2);
}

static void outliers_come_with_both_records(void **state)
{
	struct fixture *f = *state;
	static const u64 delays_ns[] = { 9, 10, 100, 101 };

	f->plan->pairing.lower_ns = 10;
	f->plan->pairing.than_ns = 100;
	start_a_to_b(f, "id");
	for (s32 i = 0; i < 4; i++)
		hit_as(f, 1000, A, i, 50 + i);
	for (s32 i = 0; i < 4; i++)
		hit_as(f, 1000 + delays_ns[i], B, i, 60 + i);

	assert_row(f, 0, 4, 220);
	assert_int_equal(f->pairs.len, 2);
	assert_told(f->pairs.at[0], 0, 9, true);
	assert_told(f->pairs.at[1], 3, 101, true);
	assert_int_equal(f->pairs.at[1].start_role, 53);
	assert_int_equal(f->pairs.at[1].end_role, 63);
}

static void nothing_pairs_across_or_inside_a_loss(void **state)
{
	struct fixture *f = *state;

	start_a_to_b(f, "id");
	hit(f, 10, A, 1);
	ring_engine_lose(f->engine, &(struct loss){ 7, 15, 50 });
	ring_engine_lose(f->engine, &(struct loss){ 8, 16, 18 });
	hit(f, 20, A, 2);
	hit(f, 30, B, 2);
	hit(f, 49, A, 3);
	hit(f, 50, A, 4);
	for (s32 id = 1; id <= 4; id++)
		hit(f, 60, B, id);

	assert_row(f, 0, 1, 10);
	assert_int_equal(f->tally->unpaired[UNPAIRED_LOSS], 3);
	assert_told(f->unpaired.at[0], 1, 5, UNPAIRED_LOSS);
}

static void a_loss_spares_the_other_cpus_when_they_are_the_keys(void **state)
{
	struct fixture *f = *state;

	f->plan->pairing.keys = PAIR_BY_CPU;
	start_a_to_b(f, NULL);
	hit(f, 10, A, 0);
	hit(f, 10, A, 1);
	ring_engine_lose(f->engine, &(struct loss){ 1, 15, 50 });
	hit(f, 20, B, 0);
	hit(f, 21, A, 0);
	hit(f, 21, A, 1);
	hit(f, 61, B, 0);
	hit(f, 61, B, 1);

	assert_row(f, 0, 2, 10 + 40);
}

static bool is_even(const void *arg, pid_t tid)
{
	return tid % 2 == 0;
}

static void only_the_targets_living_threads_are_pending(void **state)
{
	struct fixture *f = *state;

	f->plan->pairing.keys = PAIR_BY_THREAD;
	start_a_to_b(f, "id");
	ring_engine_watch(f->engine, (struct thread_test){ is_even });
	for (s32 tid = 1; tid <= 4; tid++)
		hit(f, 10, A, tid);
	ring_engine_exit(f->engine, 2, 25);
	ring_engine_exit(f->engine, 2, 25);
	ring_engine_stop(f->engine, 110);

	assert_int_equal(f->unpaired.len, 2);
	assert_told(f->unpaired.at[0], 2, 15, UNPAIRED_THREAD_EXITED);
	assert_told(f->unpaired.at[1], 4, 100, UNPAIRED_NEVER_ENDED);
}

static void a_full_table_refuses_only_new_keys(void **state)
{
	struct fixture *f = *state;

	f->plan->pairing.max_starts = 2;
	start_a_to_b(f, "id");
	for (s32 id = 1; id <= 3; id++)
		hit(f, 10, A, id);
	hit(f, 11, A, 1);
	hit(f, 12, B, 2);
	hit(f, 13, A, 4);
	assert_int_equal(starts_oldest_ns(ring_engine_starts(f->engine)), 11);
	for (s32 id = 1; id <= 4; id++)
		hit(f, 20, B, id);

	assert_row(f, 0, 3, 2 + 9 + 7);
	assert_int_equal(f->tally->unpaired[UNPAIRED_REFUSED], 1);
}

static void a_mark_is_seen_by_conditions_but_is_no_wait(void **state)
{
	struct fixture *f = *state;

	f->plan->pairing.than_ns = 1;
	add_rule(f, A, (struct pair_steps_text){ "id", .start_if = "!_pending" });
	add_rule(f, B, (struct pair_steps_text){ "id", "1", "1", "1", "-1" });
	start(f);
	hit(f, 10, A, 1);
	hit(f, 20, B, 1);
	hit(f, 30, A, 1);
	hit(f, 50, B, 1);
	ring_engine_stop(f->engine, 1000);

	assert_row(f, 0, 1, 10);
	assert_row(f, -1, 1, 30);
	assert_int_equal(f->pairs.len, 1);
	assert_int_equal(f->unpaired.len, 0);
}

static void the_rules_of_one_event_run_in_order(void **state)
{
	struct fixture *f = *state;

	add_rule(f, A, (struct pair_steps_text){ "id", .end_if = "1", .pair_if = "1" });
	add_rule(f, A, (struct pair_steps_text){ "role", .start_if = "1", .tag = "_key" });
	start(f);
	hit_as(f, 10, A, 0, 7);
	hit_as(f, 15, A, 7, 7);
	hit_as(f, 35, A, 7, 8);

	assert_row(f, 7, 2, 25);
}

static void a_fault_is_counted_and_starts_nothing(void **state)
{
	struct fixture *f = *state;

	start_a_to_b(f, "6 / id");
	hit(f, 10, A, 0);
	hit(f, 20, B, 7);

	assert_row(f, 0, 0, 0);
	assert_int_equal(f->tally->faulted, 1);
	assert_contains(f->tally->fault, "6 / id");
}

#define MODEL_KEYS 24
#define MODEL_MAX_STARTS 10

/* A to B to C, where `role` permits each step as multi-trace's role= does. */
struct model {
	struct {
		bool pending;
		unsigned int event;
		u64 time_ns;
	} starts[MODEL_KEYS];
	u64 nr_pending, gap_end_ns;
	u64 count[NR_EVENTS], total_ns[NR_EVENTS], unpaired[NR_UNPAIRED];
};

static void model_hit(struct model *m, u64 time_ns, unsigned int event, s32 id, s32 role)
{
	typeof(&m->starts[0]) s = &m->starts[id];

	if (event != A && role & 2 && s->pending) {
		s->pending = false;
		m->nr_pending--;
		if (s->event != event - 1) {
			m->unpaired[UNPAIRED_DISCARDED]++;
		} else if (s->time_ns == time_ns) {
			m->unpaired[UNPAIRED_ZERO_LENGTH]++;
		} else {
			m->count[s->event]++;
			m->total_ns[s->event] += time_ns - s->time_ns;
		}
	}
	if (event == C || !(role & 1))
		return;
	if (time_ns < m->gap_end_ns) {
		m->unpaired[UNPAIRED_LOSS]++;
	} else if (!s->pending && m->nr_pending == MODEL_MAX_STARTS) {
		m->unpaired[UNPAIRED_REFUSED]++;
	} else {
		m->unpaired[UNPAIRED_REPLACED] += s->pending;
		m->nr_pending += !s->pending;
		*s = (typeof(*s)){ true, event, time_ns };
	}
}

static void model_drop_all(struct model *m, enum unpaired why)
{
	m->unpaired[why] += m->nr_pending;
	m->nr_pending = 0;
	memset(m->starts, 0, sizeof(m->starts));
}

static void a_random_stream_pairs_as_a_simple_model_does(void **state)
{
	struct fixture *f = *state;
	u64 seed = 4, time_ns = 1;
	struct model m = {};

	f->plan->pairing.max_starts = MODEL_MAX_STARTS;
	f->plan->pairing.keep_samples = true;
	add_rule(f, A, (struct pair_steps_text){ "id", .start_if = "role & 1", .tag = "0" });
	add_rule(f, B, (struct pair_steps_text){ "id", "role & 2", "_tag == 0", "role & 1", "1" });
	add_rule(f, C, (struct pair_steps_text){ "id", "role & 2", "_tag == 1" });
	start(f);
	for (int i = 0; i < 200000; i++, time_ns += random_below(&seed, 3)) {
		unsigned int event = random_below(&seed, NR_EVENTS);
		s32 id = (s32)random_below(&seed, MODEL_KEYS), role = (s32)random_below(&seed, 4);

		if (!random_below(&seed, 500)) {
			struct loss loss = { 0, time_ns, time_ns + random_below(&seed, 100) };

			ring_engine_lose(f->engine, &loss);
			model_drop_all(&m, UNPAIRED_LOSS);
			m.gap_end_ns = MAX(m.gap_end_ns, loss.to_ns);
		}
		hit_as(f, time_ns, event, id, role);
		model_hit(&m, time_ns, event, id, role);
	}
	ring_engine_stop(f->engine, time_ns);
	model_drop_all(&m, UNPAIRED_NEVER_ENDED);

	assert_row(f, A, m.count[A], m.total_ns[A]);
	assert_row(f, B, m.count[B], m.total_ns[B]);
	for (enum unpaired why = 0; why < NR_UNPAIRED; why++) {
		assert_int_equal(f->tally->unpaired[why], m.unpaired[why]);
		assert_true(m.unpaired[why] || why == UNPAIRED_THREAD_EXITED);
	}
}

/* A start's tag is its depth times 10, plus its function; function 9 is left out. */
static s64 nest(void *arg, const struct pair_start *outer, s64 tag)
{
	return tag == 9 ? -1 : (outer ? outer->tag / 10 + 1 : 0) * 10 + tag;
}

/* `role` is the function that A enters and B leaves. */
static void start_nested(struct fixture *f, size_t max_starts)
{
	f->plan->pairing.hooks.nest = nest;
	f->plan->pairing.max_starts = max_starts;
	add_rule(f, A, (struct pair_steps_text){ "id", .start_if = "1", .tag = "role" });
	add_rule(f, B, (struct pair_steps_text){ "id", "_tag % 10 == role", .pair_if = "1" });
	start(f);
}

static void a_nested_end_finds_its_own_start_and_discards_those_inside(void **state)
{
	struct fixture *f = *state;

	start_nested(f, 100);
	hit_as(f, 10, A, 1, 1);
	hit_as(f, 11, A, 2, 2);
	hit_as(f, 20, A, 1, 1);
	hit_as(f, 25, A, 1, 9);
	hit_as(f, 30, A, 1, 2);
	hit_as(f, 35, B, 1, 3);
	hit_as(f, 42, B, 1, 1);
	hit_as(f, 110, B, 1, 1);

	assert_row(f, 11, 1, 22);
	assert_row(f, 1, 1, 100);
	assert_int_equal(f->unpaired.len, 1);
	assert_told(f->unpaired.at[0], 1, 12, UNPAIRED_DISCARDED);
	assert_int_equal(starts_count(ring_engine_starts(f->engine)), 1);
}

static void a_loss_or_a_full_table_drops_whole_stacks(void **state)
{
	struct fixture *f = *state;

	start_nested(f, 4);
	for (s32 i = 0; i < 5; i++)
		hit_as(f, 10 + i, A, i % 2, 1);
	assert_int_equal(f->tally->unpaired[UNPAIRED_REFUSED], 3);
	hit_as(f, 20, B, 0, 1);
	ring_engine_lose(f->engine, &(struct loss){ 0, 20, 30 });
	assert_int_equal(f->tally->unpaired[UNPAIRED_LOSS], 2);
	hit_as(f, 40, B, 1, 1);
	assert_int_equal(f->tally->events, 0);
}

static void beyond_the_greatest_depth_the_outermost_start_gives_way(void **state)
{
	struct fixture *f = *state;

	start_nested(f, 1000);
	for (u64 i = 0; i < PAIR_MAX_DEPTH + 5; i++)
		hit_as(f, 10 + i, A, 1, 1);
	assert_int_equal(starts_count(ring_engine_starts(f->engine)), PAIR_MAX_DEPTH);
	assert_told(f->unpaired.at[4], 1, PAIR_MAX_DEPTH, UNPAIRED_DISCARDED);
	hit_as(f, 1000, B, 1, 1);
	assert_row(f, (PAIR_MAX_DEPTH + 4) * 10 + 1, 1, 1000 - (10 + PAIR_MAX_DEPTH + 4));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	static const struct CMUnitTest tests[] = {
		TEST(an_end_takes_the_latest_start_of_its_key_once),
		TEST(a_pair_needs_time_to_advance),
		TEST(outliers_come_with_both_records),
		TEST(nothing_pairs_across_or_inside_a_loss),
		TEST(a_loss_spares_the_other_cpus_when_they_are_the_keys),
		TEST(only_the_targets_living_threads_are_pending),
		TEST(a_full_table_refuses_only_new_keys),
		TEST(a_mark_is_seen_by_conditions_but_is_no_wait),
		TEST(the_rules_of_one_event_run_in_order),
		TEST(a_fault_is_counted_and_starts_nothing),
		TEST(a_nested_end_finds_its_own_start_and_discards_those_inside),
		TEST(a_loss_or_a_full_table_drops_whole_stacks),
		TEST(beyond_the_greatest_depth_the_outermost_start_gives_way),
		TEST(a_random_stream_pairs_as_a_simple_model_does),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
