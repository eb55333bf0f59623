// SPDX-License-Identifier: GPL-2.0-only
/* The stories of outliers, told from constructed streams. */
#include <inttypes.h>

#include "aggregate/detail/history.h"
#include "target/comms.h"
#include "unit.h"

/* Beyond any pid_max, so that /proc knows none of them. Thread 12 is of process 10. */
#define TID(n) ((n) != 0 ? 5000000 + (n) : 0)
#define PID(n) TID((n) / 10 * 10)

enum { PLAIN, PLAIN_AGAIN, WAKEUP, MIGRATE, SWITCH, NR_EVENTS };
enum { RUNNABLE = 0x100, SLEEPS = 1, WAITS = 2, DEAD = 0x20 };

struct record {
	s32 common, id, pid, other, to_cpu, from_cpu, state;
};

/* Each is known by its time. */
struct hit {
	u64 time_ns;
	int event, cpu, thread;
	struct record record;
};

struct fixture {
	struct expr_env env;
	struct event events[NR_EVENTS];
	struct detail_config config;
	struct detail *detail;
	struct hit start;
	bool pending;
	struct writer told;
	bool with_names;
	struct expr *key;
	struct error err;
};

static u64 oldest_start_ns(void *arg)
{
	const struct fixture *f = arg;

	return f->pending ? f->start.time_ns : UINT64_MAX;
}

static void emit(void *arg, const struct outlier *outlier, const struct detail_line *line)
{
	static const char *const changes[] = { "",	   ":wakeup",	":migrate", ":running",
					       ":preempt", ":sleeping", ":waiting", ":exit" };
	static const char *const forms[] = {
		[LINE_START] = "[", [LINE_END] = "]",	   [LINE_EVENT] = "",
		[LINE_HIDDEN] = "", [LINE_LOSS] = "lost ", [LINE_DROPPED] = "dropped ",
	};
	struct fixture *f = arg;
	struct writer *out = &f->told;

	if (line->kind == LINE_OPENING)
		return;
	if (line->kind == LINE_CLOSING) {
		writer_printf(out, "+%" PRIu64 ";", outlier->after_ns);
		return;
	}
	writer_printf(out, "%s%" PRIu64 "%s", forms[line->kind], line->time_ns,
		      changes[line->change]);
	if (line->to_ns)
		writer_printf(out, "-%" PRIu64, line->to_ns);
	if (line->count)
		writer_printf(out, "*%" PRIu64, line->count);
	if (line->ran_ns)
		writer_printf(out, ":ran=%" PRIu64, line->ran_ns);
	if (line->sample && f->with_names)
		writer_printf(out, ":%s", line->sample->comm);
	writer_string(out, line->kind == LINE_END && !line->sample ? "? " : " ");
}

static int set_up(void **state)
{
	static const char *const names[] = { "test:plain", "test:plain", "sched:sched_wakeup",
					     "sched:sched_migrate_task", "sched:sched_switch" };
#define FIELD(name, member)                                                             \
	{                                                                               \
		name, EXPR_FIELD, offsetof(struct record, member), 4, .is_signed = true \
	}
	static const struct expr_var vars[] = {
		FIELD("id", id),
		FIELD("pid", pid),
		FIELD("prev_pid", pid),
		FIELD("next_pid", other),
		FIELD("target_cpu", to_cpu),
		FIELD("dest_cpu", to_cpu),
		FIELD("orig_cpu", from_cpu),
		FIELD("prev_state", state),
	};
	struct fixture *f = *state = NEW(struct fixture);

	for (int i = 0; i < NR_EVENTS; i++) {
		f->events[i] = (struct event){ .full_name = (char *)names[i],
					       .source = (char *)names[i],
					       .scope = { &f->env } };
		for (size_t var = 0; var < ARRAY_SIZE(vars); var++)
			expr_scope_add(&f->events[i].scope, &vars[var]);
	}
	f->config = (struct detail_config){ .history_bytes = 1 << 20,
					    .pair_keys = PAIR_BY_VALUE,
					    .comms = comms_new(),
					    .oldest_start_ns = oldest_start_ns,
					    .emit = emit,
					    .arg = f };
	assert_int_equal(expr_compile(&f->events[PLAIN].scope, "id", &f->key, &f->err), 0);
	vec_push(&f->config.keys, (struct event_key){ &f->events[PLAIN], f->key });
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *f = *state;

	detail_free(f->detail);
	for (int i = 0; i < NR_EVENTS; i++)
		expr_scope_free(&f->events[i].scope);
	comms_free(f->config.comms);
	vec_free(&f->config.keys);
	expr_free(f->key);
	writer_free(&f->told);
	error_clear(&f->err);
	free(f);
	return 0;
}

static struct fixture *begin(void **state, const char *list)
{
	struct fixture *f = *state;

	f->config.spec = (struct detail_spec){};
	assert_int_equal(detail_spec_parse(list, &f->config.spec, &f->err), 0);
	detail_free(f->detail);
	f->detail = detail_new(&f->config);
	f->told.len = 0;
	return f;
}

static struct sample sample_of(struct fixture *f, const struct hit *hit)
{
	return (struct sample){
		&f->events[hit->event],
		.time_ns = hit->time_ns,
		.input = { &hit->record, sizeof(hit->record), hit->cpu, PID(hit->thread),
			   TID(hit->thread) },
	};
}

static void add(struct fixture *f, struct hit hit)
{
	struct sample sample = sample_of(f, &hit);

	detail_add(f->detail, &sample);
}

static void start(struct fixture *f, struct hit hit)
{
	f->start = hit;
	f->pending = true;
	add(f, hit);
}

static void add_outlier(struct fixture *f, u64 key, const struct sample *end, u64 end_ns)
{
	struct sample first = sample_of(f, &f->start);

	detail_add_outlier(f->detail,
			   &(struct pair_start){ key, 0, first.time_ns, .sample = &first }, end,
			   end_ns - first.time_ns);
	f->pending = false;
}

static void end(struct fixture *f, u64 key, struct hit hit)
{
	struct sample last = sample_of(f, &hit);

	add_outlier(f, key, &last, hit.time_ns);
	add(f, hit);
}

static struct hit plain(u64 time_ns, int cpu, int thread, int id)
{
	return (struct hit){ time_ns, PLAIN, cpu, thread, { .id = id } };
}

static struct hit at(u64 time_ns)
{
	return plain(time_ns, 0, 11, (int)time_ns);
}

static struct hit wakes(u64 time_ns, int cpu, int thread, int woken, int to_cpu)
{
	return (struct hit){
		time_ns, WAKEUP, cpu, thread, { .pid = TID(woken), .to_cpu = to_cpu }
	};
}

static struct hit migrates(u64 time_ns, int cpu, int moved, int from_cpu, int to_cpu)
{
	return (struct hit){ time_ns,
			     MIGRATE,
			     cpu,
			     90,
			     { .pid = TID(moved), .to_cpu = to_cpu, .from_cpu = from_cpu } };
}

static struct hit switches(u64 time_ns, int cpu, int prev, int state, int next)
{
	return (struct hit){
		time_ns, SWITCH, cpu, prev, { .pid = TID(prev), .other = TID(next), .state = state }
	};
}

#define assert_told(f, expected) assert_string_equal(writer_text(&(f)->told), expected)

static void only_the_events_in_between_are_told(void **state)
{
	struct fixture *f = begin(state, "");

	add(f, plain(100, 1, 21, 0));
	start(f, at(100));
	add(f, plain(100, 2, 31, 0));
	add(f, at(150));
	add(f, plain(200, 1, 21, 0));
	end(f, 0, at(200));
	add(f, plain(200, 2, 31, 0));
	assert_told(f, "[100 100 150 200 ]200 +0;");
}

static void spans_include_their_bounds_and_the_outlier_waits_for_them(void **state)
{
	struct fixture *f = begin(state, "-10,+20");

	add(f, at(89));
	add(f, at(90));
	start(f, at(100));
	end(f, 0, at(200));
	add(f, at(220));
	detail_advance(f->detail, 219);
	assert_told(f, "");
	add(f, at(221));
	assert_told(f, "90 [100 ]200 220 +20;");
}

static void a_quiet_stream_and_the_end_of_the_run_release_an_outlier(void **state)
{
	struct fixture *f = begin(state, "20");

	start(f, at(100));
	end(f, 0, at(200));
	detail_advance(f->detail, 500);
	start(f, at(600));
	end(f, 0, at(700));
	detail_finish(f->detail, 705);
	assert_told(f, "[100 ]200 +20;[600 ]700 +5;");
}

static void too_many_waiting_outliers_cut_the_first_short(void **state)
{
	struct fixture *f = *state;

	f->config.history_bytes = 4 << 20;
	begin(state, "+1s");
	for (u64 i = 0; i <= DETAIL_MAX_WAITING; i++) {
		start(f, at(100 + 2 * i));
		end(f, 0, at(101 + 2 * i));
	}
	assert_int_equal(detail_waiting(f->detail), DETAIL_MAX_WAITING);
	assert_contains(writer_text(&f->told), "[100 ]101 102 103 ");
	assert_contains(writer_text(&f->told), " 8292 +8191;");
}

static void an_event_that_is_listed_twice_is_shown_once(void **state)
{
	struct fixture *f = begin(state, "-50");
	const u64 times[] = { 100, 120, 130, 200 };

	for (size_t i = 0; i < ARRAY_SIZE(times); i++) {
		struct hit again = plain(times[i] + 2, 0, 11, 7);

		again.event = PLAIN_AGAIN;
		add(f, plain(times[i], 0, 11, 7));
		add(f, plain(times[i] + 1, 1, 21, 7));
		if (i == 0)
			start(f, again);
		else if (i < 3)
			add(f, again);
		else
			end(f, 0, again);
	}
	assert_told(f, "101 [102 120 121 130 131 201 ]202 +0;");
}

static void threads_have_the_names_that_they_had_then(void **state)
{
	struct fixture *f = begin(state, "+10");

	f->with_names = true;
	comms_set(f->config.comms, TID(11), "old");
	start(f, at(100));
	add(f, at(110));
	comms_set(f->config.comms, TID(11), "new");
	end(f, 0, at(200));
	comms_set(f->config.comms, TID(11), "newer");
	detail_advance(f->detail, 300);
	assert_told(f, "[100:old 110:old ]200:new +10;");
}

static void crowd(struct fixture *f)
{
	start(f, plain(100, 0, 11, 7));
	add(f, plain(101, 0, 31, 0));
	add(f, plain(102, 1, 31, 0));
	add(f, plain(103, 2, 12, 0));
	add(f, plain(104, 2, 22, 0));
	add(f, plain(105, 2, 21, 0));
	add(f, plain(106, 2, 31, 7));
	add(f, wakes(107, 2, 31, 12, 1));
	add(f, switches(108, 2, 31, RUNNABLE, 21));
	add(f, migrates(109, 2, 31, 0, 3));
	end(f, 7, plain(200, 1, 21, 7));
}

static void each_selector_picks_its_own_events(void **state)
{
	static const char *const cases[][2] = {
		{ "samecpu", "101 102 107 109" },
		{ "samecpu,1", "101 109" },
		{ "samecpu,2", "102 107" },
		{ "samecpu,1,2", "101 102 107 109" },
		{ "sametid", "105 108" },
		{ "samepid", "103 104 105 107 108" },
		{ "samepid,1", "103 107" },
		{ "samepid,2", "104 105 108" },
		{ "samekey", "106" },
		{ "samekey,sametid", "105 106 108" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		__autofree char *expected = xasprintf("[100 %s ]200 +0;", cases[i][1]);
		struct fixture *f = begin(state, cases[i][0]);

		crowd(f);
		assert_told(f, expected);
	}
}

static void the_idle_task_is_nobodys_thread(void **state)
{
	struct fixture *f = begin(state, "sametid,samepid");

	start(f, plain(100, 0, 0, 0));
	add(f, plain(110, 1, 0, 0));
	add(f, switches(120, 1, 31, SLEEPS, 0));
	end(f, 0, plain(200, 0, 0, 0));
	assert_told(f, "[100 ]200 +0;");
}

static void samecpu_follows_the_task_and_marks_its_changes(void **state)
{
	struct fixture *f = begin(state, "samecpu");

	start(f, plain(100, 0, 11, 0));
	add(f, switches(101, 0, 11, WAITS, 31));
	add(f, plain(102, 1, 41, 0));
	add(f, wakes(103, 3, 51, 11, 1));
	add(f, plain(104, 1, 41, 0));
	add(f, migrates(105, 3, 11, 1, 2));
	add(f, plain(106, 1, 41, 0));
	add(f, switches(107, 2, 61, SLEEPS, 11));
	add(f, switches(108, 2, 11, RUNNABLE, 61));
	add(f, plain(109, 2, 61, 0));
	add(f, switches(110, 2, 11, SLEEPS, 61));
	add(f, plain(111, 2, 61, 0));
	add(f, switches(112, 2, 11, DEAD, 61));
	end(f, 0, plain(200, 0, 31, 0));
	assert_told(f, "[100 101:waiting 103:wakeup 104 105:migrate 107:running 108:preempt 109 "
		       "110:sleeping 112:exit ]200 +0;");
}

static void wait_for_cpu(struct fixture *f)
{
	add(f, switches(40, 1, 0, 0, 31));
	start(f, wakes(100, 0, 21, 11, 1));
	add(f, plain(110, 0, 21, 0));
	add(f, plain(120, 1, 31, 0));
	add(f, plain(130, 2, 12, 0));
	add(f, wakes(140, 2, 12, 11, 1));
	end(f, TID(11), switches(200, 1, 31, RUNNABLE, 11));
	add(f, plain(205, 1, 11, 0));
	detail_finish(f->detail, 300);
}

static void by_thread_only_that_thread_is_compared(void **state)
{
	struct fixture *f = *state;

	f->config.pair_keys = PAIR_BY_THREAD;
	f->config.all_tasks = true;
	wait_for_cpu(begin(state, "samecpu"));
	assert_told(f, "[100:wakeup 120 140:wakeup ]200:running:ran=160 +0;");
	wait_for_cpu(begin(state, "sametid"));
	assert_told(f, "[100 140 ]200 +0;");
	wait_for_cpu(begin(state, "samepid,+10"));
	assert_told(f, "[100 130 140 ]200 205 +10;");
}

static void a_run_is_timed_only_if_no_switch_can_be_missing(void **state)
{
	struct fixture *f = *state;

	f->config.all_tasks = true;
	begin(state, "samecpu");
	start(f, at(100));
	add(f, switches(110, 0, 21, SLEEPS, 31));
	add(f, switches(125, 0, 31, SLEEPS, 41));
	detail_add_loss(f->detail, &(struct loss){ 0, 125, 130 });
	add(f, switches(140, 0, 41, SLEEPS, 51));
	f->events[SWITCH].filter_text = "prev_state == 1";
	add(f, switches(150, 0, 51, SLEEPS, 61));
	end(f, 0, at(200));
	assert_told(f, "[100 110 125:ran=15 lost 125-130 140 150 ]200 +0;");
}

static void hide_keeps_the_last_of_each_run_and_every_change(void **state)
{
	struct fixture *f = begin(state, "samecpu,hide<10");
	const u64 times[] = { 101, 105, 114, 124, 140, 141 };

	start(f, at(100));
	for (size_t i = 0; i < ARRAY_SIZE(times); i++)
		add(f, at(times[i]));
	add(f, switches(142, 0, 11, SLEEPS, 21));
	add(f, plain(143, 0, 21, 0));
	end(f, 0, at(144));
	assert_told(f, "[100 101*2 114 124 140*2 142:sleeping 143 ]144 +0;");
}

static void a_loss_ends_an_outlier_without_an_end(void **state)
{
	struct fixture *f = begin(state, "+50");

	start(f, at(100));
	add(f, at(150));
	add_outlier(f, 0, NULL, 150);
	detail_add_loss(f->detail, &(struct loss){ 0, 150, 900 });
	assert_told(f, "[100 150 ]150? +0;");
}

static void a_loss_that_reaches_into_an_outlier_is_shown(void **state)
{
	struct fixture *f = begin(state, "");

	detail_add_loss(f->detail, &(struct loss){ 1, 1, 5 });
	detail_add_loss(f->detail, &(struct loss){ 2, 5, 2100 });
	for (u64 time_ns = 10; time_ns < 2000; time_ns++)
		add(f, at(time_ns));
	start(f, at(2000));
	end(f, 0, at(2200));
	assert_told(f, "lost 5-2100 [2000 ]2200 +0;");
}

static void the_history_stays_small_while_nothing_is_pending(void **state)
{
	struct fixture *f = begin(state, "");

	for (u64 time_ns = 1; time_ns < 50000; time_ns++)
		add(f, at(time_ns));
	assert_int_equal(detail_history_size(f->detail).bytes, 2 * HISTORY_BLOCK_BYTES);
}

static void a_full_history_says_what_it_has_dropped(void **state)
{
	struct fixture *f = begin(state, "");
	__cleanup(writer_free) struct writer expected = {};
	struct history_size size;
	u64 first_ns;

	start(f, at(1));
	for (u64 time_ns = 2; time_ns < 50000; time_ns++)
		add(f, at(time_ns));
	end(f, 0, at(50000));
	size = detail_history_size(f->detail);
	assert_int_equal(size.bytes, f->config.history_bytes);

	first_ns = 50001 - size.entries;
	writer_printf(&expected, "[1 dropped 1-%" PRIu64 " ", first_ns - 1);
	for (u64 time_ns = first_ns; time_ns < 50000; time_ns++)
		writer_printf(&expected, "%" PRIu64 " ", time_ns);
	writer_string(&expected, "]50000 +0;");
	assert_told(f, writer_text(&expected));
}

static void bad_items_are_refused_with_the_remedy(void **state)
{
	static const char *const cases[][2] = {
		{ "-1ms,samcpu", "did you mean samecpu?\n" },
		{ "-1ms,samcpu", "     ^~~~~~" },
		{ "everything", "samekey, 1, 2 or hide<TIME" },
		{ "hide", "'hide<10us'" },
		{ "+1parsec", "1parsec" },
	};
	struct fixture *f = *state;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(detail_spec_parse(cases[i][0], &f->config.spec, &f->err), -EINVAL);
		assert_contains(f->err.text, cases[i][1]);
	}
}

/* A stream in an array, with its losses as hits of no event. Times rise strictly. */
#define MODEL_HITS 6000
#define LOSS (-1)

static bool model_selects(const struct detail_spec *spec, const struct hit *hit,
			  const struct hit *first, const struct hit *last)
{
	bool takes = !spec->same || (spec->same & SAME_KEY && hit->record.id == first->record.id);

	for (unsigned int side = SIDE_START; side <= SIDE_END; side++) {
		const struct hit *own = side == SIDE_START ? first : last;

		if (spec->sides && !(spec->sides & side))
			continue;
		takes |= spec->same & SAME_CPU && hit->cpu == own->cpu;
		takes |= spec->same & SAME_TID && hit->thread == own->thread;
		takes |= spec->same & SAME_PID && hit->thread / 10 == own->thread / 10;
	}
	return takes;
}

static void model_emit(const struct detail_spec *spec, const struct hit *hits,
		       const struct hit *first, const struct hit *last, struct writer *out)
{
	for (const struct hit *hit = hits; hit < hits + MODEL_HITS; hit++) {
		u64 until_ns = hit->time_ns + (hit->event == LOSS ? hit->record.id : 0);

		if (until_ns + spec->before_ns < first->time_ns ||
		    hit->time_ns > last->time_ns + spec->after_ns)
			continue;
		if (hit->event == LOSS)
			writer_printf(out, "lost %" PRIu64 "-%" PRIu64 " ", hit->time_ns, until_ns);
		else if (hit == first || hit == last || model_selects(spec, hit, first, last))
			writer_printf(out, "%s%" PRIu64 " ",
				      hit == first ? "[" :
				      hit == last  ? "]" :
						     "",
				      hit->time_ns);
	}
	writer_printf(out, "+%" PRIu64 ";", spec->after_ns);
}

/* Each thread keeps to one CPU, so that following it adds none. */
static struct hit random_hit(u64 *seed, u64 time_ns)
{
	int thread = 10 + 10 * (int)random_below(seed, 3) + (int)random_below(seed, 3);
	struct hit hit = plain(time_ns, thread % 4, thread, 1 + (int)random_below(seed, 9));

	hit.event = random_below(seed, 200) ? PLAIN : LOSS;
	return hit;
}

static void write_random_list(u64 *seed, struct writer *list)
{
	static const char *const items[] = { "samecpu", "samepid", "sametid", "samekey", "1", "2" };

	for (size_t i = 0; i < ARRAY_SIZE(items); i++)
		if (!random_below(seed, 3))
			writer_printf(list, "%s,", items[i]);
	writer_printf(list, "-%" PRIu64 ",+%" PRIu64,
		      random_below(seed, 2) * random_below(seed, 4000),
		      random_below(seed, 2) * random_below(seed, 4000));
}

static void stories_agree_with_a_model_that_forgets_nothing(void **state)
{
	__autofree struct hit *hits = xcalloc(MODEL_HITS, sizeof(*hits));

	((struct fixture *)*state)->config.history_bytes = 4 << 20;
	for (u64 round = 0, seed = 1; round < 60; round++) {
		__cleanup(writer_free) struct writer list = {}, expected = {};
		u64 rarity = 2 + random_below(&seed, 1500);
		const struct hit *first = NULL;
		struct fixture *f;

		write_random_list(&seed, &list);
		f = begin(state, writer_text(&list));
		f->pending = false;
		for (size_t i = 0; i < MODEL_HITS; i++)
			hits[i] = random_hit(&seed, 1 + 4 * i + random_below(&seed, 4));
		for (const struct hit *hit = hits; hit < hits + MODEL_HITS; hit++) {
			if (hit->event == LOSS) {
				detail_add_loss(f->detail,
						&(struct loss){ hit->cpu, hit->time_ns,
								hit->time_ns + hit->record.id });
			} else if (random_below(&seed, rarity)) {
				add(f, *hit);
			} else if (!f->pending) {
				start(f, *(first = hit));
			} else {
				end(f, first->record.id, *hit);
				model_emit(&f->config.spec, hits, first, hit, &expected);
			}
		}
		detail_finish(f->detail, UINT32_MAX);
		assert_told(f, writer_text(&expected));
	}
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(only_the_events_in_between_are_told),
		TEST(spans_include_their_bounds_and_the_outlier_waits_for_them),
		TEST(a_quiet_stream_and_the_end_of_the_run_release_an_outlier),
		TEST(too_many_waiting_outliers_cut_the_first_short),
		TEST(an_event_that_is_listed_twice_is_shown_once),
		TEST(threads_have_the_names_that_they_had_then),
		TEST(each_selector_picks_its_own_events),
		TEST(the_idle_task_is_nobodys_thread),
		TEST(samecpu_follows_the_task_and_marks_its_changes),
		TEST(by_thread_only_that_thread_is_compared),
		TEST(a_run_is_timed_only_if_no_switch_can_be_missing),
		TEST(hide_keeps_the_last_of_each_run_and_every_change),
		TEST(a_loss_ends_an_outlier_without_an_end),
		TEST(a_loss_that_reaches_into_an_outlier_is_shown),
		TEST(the_history_stays_small_while_nothing_is_pending),
		TEST(a_full_history_says_what_it_has_dropped),
		TEST(bad_items_are_refused_with_the_remedy),
		TEST(stories_agree_with_a_model_that_forgets_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
