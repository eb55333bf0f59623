// SPDX-License-Identifier: GPL-2.0-only
/* Intervals from the cycles of BPF, which come late, twice, or before they are complete. */
#include "sched/cycles.h"
#include "unit.h"

#define TID 7
#define START_NS 1000
#define NR_CYCLES 3000

typedef VEC(struct interval) interval_vec;

static void collect(void *arg, const struct interval *interval)
{
	vec_push((interval_vec *)arg, *interval);
}

#define FIXTURE                                            \
	__cleanup(stack_keys_free) struct stack_keys keys; \
	__cleanup(cycles_free) struct cycles cycles;       \
	__autovec interval_vec given = {};                 \
	stack_keys_init(&keys);                            \
	cycles_init(&cycles, &keys, collect, &given);      \
	cycles.start_ns = START_NS

/* As the program has it at @now_ns. */
static struct waits_cycle so_far(struct waits_cycle cycle, u64 now_ns)
{
	cycle.left_ns = cycle.left_ns <= now_ns ? cycle.left_ns : 0;
	cycle.woken_ns = cycle.woken_ns <= now_ns ? cycle.woken_ns : 0;
	cycle.back_ns = 0;
	return cycle;
}

/* All that began before @until_ns has come, and the last of it only as pending. */
static void assert_settled(const interval_vec *given, u64 until_ns)
{
	u64 whole_ns = START_NS, pending_ns = 0;

	vec_for_each(interval, given) {
		if (interval->end == END_PENDING)
			pending_ns = interval->from_ns;
		else
			whole_ns = interval->to_ns;
	}
	assert_true(whole_ns >= until_ns || pending_ns == whole_ns);
}

static void each_moment_comes_once_however_often_a_thread_is_read(void **state)
{
	struct waits_thread thread = { .batch = { TID, TID }, .waker = 9 };
	u64 seed = 3, now_ns = START_NS, expected_ns[NR_THREAD_STATES] = {};
	FIXTURE;

	for (int i = 0; i < NR_CYCLES; i++) {
		struct waits_cycle cycle = { now_ns, .waker = 9 };

		cycle.state = random_below(&seed, 3) ? WAITS_ASLEEP : WAITS_PREEMPTED;
		cycle.left_ns = cycle.ran_ns + 1 + random_below(&seed, 50);
		cycle.woken_ns = cycle.left_ns + (cycle.state ? 1 + random_below(&seed, 200) : 0);
		cycle.back_ns = now_ns = cycle.woken_ns + 1 + random_below(&seed, 50);
		expected_ns[THREAD_RUNNING] += cycle.left_ns - cycle.ran_ns;
		expected_ns[THREAD_BLOCKED] += cycle.woken_ns - cycle.left_ns;
		expected_ns[THREAD_RUNNABLE] += cycle.back_ns - cycle.woken_ns;
		for (u64 at_ns = cycle.ran_ns; (at_ns += 1 + random_below(&seed, 900)) < now_ns;) {
			u64 until_ns = at_ns - MIN(random_below(&seed, 100), at_ns - START_NS);

			thread.now = so_far(cycle, at_ns);
			cycles_add_unsent(&cycles, &thread, until_ns);
			assert_settled(&given, until_ns);
		}
		thread.batch.cycles[thread.batch.len++] = cycle;
		if (thread.batch.len < WAITS_BATCH && random_below(&seed, 9))
			continue;
		cycles_add_batch(&cycles, &thread.batch);
		thread.batch.len = 0;
	}
	thread.now = (struct waits_cycle){ now_ns };
	cycles.stop_ns = now_ns + 5;
	cycles_add_unsent(&cycles, &thread, cycles.stop_ns);
	expected_ns[THREAD_RUNNING] += 5;

	now_ns = START_NS;
	vec_for_each(interval, &given) {
		assert_int_equal(interval->from_ns, now_ns);
		if (interval->end == END_PENDING)
			continue;
		now_ns = interval->to_ns;
		expected_ns[interval->state] -= interval_length(interval);
		assert_int_equal(interval->other, interval->state == THREAD_BLOCKED ? 9 : 0);
	}
	assert_int_equal(vec_last(&given)->end, END_STOP);
	for (int i = 0; i < NR_THREAD_STATES; i++)
		assert_int_equal(expected_ns[i], 0);
}

static void a_last_run_that_could_not_be_sent_ends_once(void **state)
{
	struct waits_cycle last = { 2000, 2500, 2500, 2500, .reported = 0x10 };
	struct waits_thread thread = { last, .batch = { TID, TID, .exited = true, .len = 1 } };
	FIXTURE;

	thread.batch.cycles[0] = last;
	cycles_add_unsent(&cycles, &thread, 3000);
	cycles_add_unsent(&cycles, &thread, 4000);
	cycles_add_batch(&cycles, &thread.batch);
	assert_int_equal(given.len, 1);
	assert_int_equal(given.at[0].end, END_EXIT);
	assert_int_equal(interval_length(&given.at[0]), 500);
}

static void a_sleeper_has_the_stack_that_was_read_at_the_start(void **state)
{
	struct waits_thread thread = { { 1100, 1100, .stack = 77, .state = WAITS_ASLEEP,
					 .origin = WAITS_FOUND },
				       .batch = { TID, TID } };
	FIXTURE;

	stack_keys_add(&keys, 77, 5);
	cycles.stop_ns = 9000;
	cycles_add_unsent(&cycles, &thread, cycles.stop_ns);
	assert_int_equal(given.len, 1);
	assert_int_equal(given.at[0].start, START_UNSEEN);
	assert_int_equal(given.at[0].stack, 5);
	assert_int_equal(given.at[0].other, 0);
	assert_int_equal(interval_length(&given.at[0]), 7900);
}

static void the_parts_of_a_long_wait_add_up_to_it(void **state)
{
	struct waits_thread thread = { { START_NS, 1100, .state = WAITS_ASLEEP },
				       .batch = { TID, TID } };
	static const u64 new_ns[] = { 100, 900, 1000, 500 };
	FIXTURE;

	cycles.in_parts = cycles.no_wakeups = true;
	cycles_add_unsent(&cycles, &thread, 2000);
	cycles_add_unsent(&cycles, &thread, 3000);
	cycles_add_unsent(&cycles, &thread, 3000);
	thread.now.woken_ns = thread.now.back_ns = 3500;
	thread.batch.cycles[thread.batch.len++] = thread.now;
	cycles_add_batch(&cycles, &thread.batch);
	assert_int_equal(given.len, ARRAY_SIZE(new_ns));
	for (size_t i = 0; i < given.len; i++)
		assert_int_equal(given.at[i].to_ns - given.at[i].new_ns, new_ns[i]);
	assert_int_equal(vec_last(&given)->state, THREAD_OFF_CPU);
	assert_int_equal(interval_length(vec_last(&given)), 2400);
}

static void a_key_lasts_two_generations_unless_it_is_kept(void **state)
{
	FIXTURE;

	stack_keys_add(&keys, 1, 11);
	stack_keys_add(&keys, 2, 22);
	stack_keys_age(&keys);
	assert_int_equal(stack_keys_find(&keys, 1), 11);
	stack_keys_keep(&keys, 2);
	stack_keys_age(&keys);
	assert_int_equal(stack_keys_find(&keys, 1), NO_STACK);
	assert_int_equal(stack_keys_find(&keys, 2), 22);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_moment_comes_once_however_often_a_thread_is_read),
		cmocka_unit_test(a_last_run_that_could_not_be_sent_ends_once),
		cmocka_unit_test(a_sleeper_has_the_stack_that_was_read_at_the_start),
		cmocka_unit_test(the_parts_of_a_long_wait_add_up_to_it),
		cmocka_unit_test(a_key_lasts_two_generations_unless_it_is_kept),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
