// SPDX-License-Identifier: GPL-2.0-only
/* What `why` says of ledgers whose every wait is known. */
#include "unit.h"

#include <sys/syscall.h>

#include "event/machine.h"
#include "profilers/why/findings.h"
#include "stack/stacks.h"
#include "target/comms.h"

#define PID 100
#define MS NSEC_PER_MSEC
#define START_NS NSEC_PER_SEC
#define MAX_THREADS 32
#define TIMER WAITS_BY_INTERRUPT

#define NAP ((struct interval){ .call = SYS_clock_nanosleep })
#define MUTEX ((struct interval){ .call = SYS_futex, .object = WAITS_ON_MUTEX })
#define CONDITION ((struct interval){ .call = SYS_futex, .object = WAITS_ON_CONDITION })
#define TIMED ((struct interval){ .call = SYS_futex, .object = WAITS_ON_CONDITION, .timed = true })
#define PIPE ((struct interval){ .call = SYS_read, .object = WAITS_ON_PIPE })
#define ACCEPT ((struct interval){ .call = SYS_accept, .object = WAITS_ON_SERVER_SOCKET })
#define REPLY ((struct interval){ .call = SYS_recvfrom, .object = WAITS_ON_SOCKET })
#define CHILD ((struct interval){ .call = SYS_wait4 })

static struct {
	struct common_options options;
	struct target target;
	struct prof_dev dev;
	struct ledger ledger;
	struct findings findings;
	struct writer text;
	u64 until_ms[MAX_THREADS];
} run;

static int start_run(void **state)
{
	memset(&run, 0, sizeof(run));
	run.target = (struct target){ .kind = TARGET_TASKS, .follow = true };
	vec_push(&run.target.pids, PID);
	run.dev = (struct prof_dev){ .options = &run.options,
				     .target = &run.target,
				     .machine = machine_new(&run.text) };
	machine_want_stacks(run.dev.machine, false);
	for (int i = 0; i < MAX_THREADS; i++)
		comms_set(run.dev.machine->comms, PID + i, i ? "worker" : "app");
	ledger_init(&run.ledger, &run.dev);
	run.ledger.start_ns = START_NS;
	return 0;
}

static int end_run(void **state)
{
	findings_free(&run.findings);
	ledger_free(&run.ledger);
	machine_free(run.dev.machine);
	vec_free(&run.target.pids);
	vec_free(&run.target.unwatched);
	writer_free(&run.text);
	return 0;
}

/* Of the functions in @names, innermost first, with spaces between them. */
static stack_id stack_of(const char *names)
{
	__autofree char *copy = xstrdup(names);
	struct stacks *stacks = run.dev.machine->stacks;
	struct raw_stack raw = {};

	for (char *rest = copy, *name; (name = strsep(&rest, " "));)
		raw_stack_add(&raw, (struct raw_frame){ stacks_script_frame(stacks, name, NULL, 0),
							RAW_PYTHON });
	return stacks_intern(stacks, &raw);
}

/* Thread PID + @thread runs, and then waits. Without a @waker, that outlasts the run. */
static void cycle(int thread, u64 run_ms, u64 wait_ms, struct interval wait, const char *stack,
		  pid_t waker)
{
	struct interval ran = { .from_ns = START_NS + run.until_ms[thread] * MS,
				.thread = { PID, PID + thread } };

	ran.to_ns = wait.from_ns = ran.from_ns + run_ms * MS;
	wait.to_ns = wait.from_ns + wait_ms * MS;
	wait.thread = ran.thread;
	wait.state = THREAD_BLOCKED;
	wait.blocked = WAITS_ASLEEP;
	wait.end = waker ? END_SEEN : END_STOP;
	wait.stack = stack ? stack_of(stack) : NO_STACK;
	wait.other = waker;
	run.until_ms[thread] += run_ms + wait_ms;
	ledger_add_interval(&run.ledger, &ran);
	ledger_add_interval(&run.ledger, &wait);
}

static void tick(stack_id stack)
{
	ledger_add_tick(&run.ledger, &(struct sample){ .pid = PID, .tid = PID, .stack = stack });
}

static const char *text_in(size_t columns)
{
	if (!run.findings.ledger)
		findings_make(&run.findings, &run.ledger);
	run.text.len = 0;
	findings_write_text(&run.findings, columns, &run.text);
	return writer_text(&run.text);
}

static const char *text(void)
{
	return text_in(0);
}

static u64 ranked_ms(enum cause cause)
{
	text();
	for (size_t i = 0; i < run.findings.nr_causes; i++)
		if (run.findings.causes[i].cause == cause)
			return run.findings.causes[i].durations.total_ns / MS;
	return 0;
}

#define assert_lacks(text, part)                               \
	do {                                                   \
		if (strstr(text, part))                        \
			fail_msg("'%s' has '%s'", text, part); \
	} while (0)

static void a_share_has_only_the_callers_that_all_of_it_has(void **state)
{
	cycle(0, 0, 200, NAP, "wait latch checkpointer main", TIMER);
	for (char stack[] = "wait latch a main"; stack[11] < 'u'; stack[11]++)
		cycle(0, 0, 40, NAP, stack, TIMER);
	assert_contains(text(), " 80%  in clock_nanosleep() from wait < latch < other callers\n");
	assert_contains(text(),
			" 20%  in clock_nanosleep() from wait < latch < checkpointer < main\n");
}

static void a_wait_without_a_stack_gets_no_other_ones(void **state)
{
	cycle(0, 0, 700, NAP, "nap main", TIMER);
	cycle(0, 0, 300, NAP, NULL, TIMER);
	assert_contains(text(), " 70%  in clock_nanosleep() from nap < main\n");
	assert_contains(text(), " 30%  in clock_nanosleep(), whose callers were not seen\n");
}

static bool starts_with(const frame_vec *frames, const frame_vec *start)
{
	for (size_t i = 0; i < start->len; i++)
		if (i >= frames->len || !streq(frames->at[i]->symbol, start->at[i]->symbol))
			return false;
	return true;
}

static void the_places_of_random_stacks_add_up_and_are_true(void **state)
{
	struct stacks *stacks = run.dev.machine->stacks;
	u64 seed = 1, all_ms = 0;

	for (int i = 0; i < 300; i++) {
		char names[] = "a a a a a";
		u64 ms = 1 + random_below(&seed, i % 50 ? 5 : 400);

		for (size_t at = 0; at < sizeof(names); at += 2)
			names[at] = (char)('a' + random_below(&seed, 3));
		names[1 + 2 * random_below(&seed, 5)] = '\0';
		cycle(0, 0, ms, NAP, names, TIMER);
		all_ms += ms;
	}
	text();
	for (size_t room = 0; room < 12; room++) {
		__cleanup(places_free) place_vec places = {};
		__autovec frame_vec shown = {};
		u64 sum_ns = 0;

		places_make(&places, &run.findings.causes[0].times, room);
		vec_for_each(place, &places) {
			stacks_frames(stacks, place_stack(place, stacks), &shown);
			assert_int_equal(shown.len, place->depth);
			vec_for_each(time, &place->times) {
				assert_true(starts_with(&(*time)->frames, &shown));
				sum_ns += (*time)->total_ns;
			}
		}
		assert_int_equal(sum_ns, all_ms * MS);
	}
}

static void unnamed_code_is_not_one_place(void **state)
{
	u32 caller = stacks_script_frame(run.dev.machine->stacks, "caller", NULL, 0);

	cycle(0, 100, 0, NAP, NULL, TIMER);
	for (u64 i = 0; i < 100; i++)
		tick(stacks_intern(
			run.dev.machine->stacks,
			&(struct raw_stack){ .len = 1 + (i < 31),
					     .frames = { { 0x1000 + (i < 30 ? 0 : i), RAW_NATIVE },
							 { caller, RAW_PYTHON } } }));
	assert_contains(text(), " 70%  in 70 different unnamed places in unknown\n");
	assert_contains(text(), " 30%  in [unknown at 0x1000] < caller\n");
}

static void names_lose_only_their_parameters(void **state)
{
	cycle(0, 0, 10, NAP, "main.(*T).Run A::operator()(int(*)(int)) main", TIMER);
	assert_contains(text(), "from main.(*T).Run < A::operator() < main\n");
}

static void a_terminal_gets_the_programs_own_frames_too(void **state)
{
	cycle(0, 0, 10, NAP, "the_first_function the_second_function the_third_function main",
	      TIMER);
	assert_contains(text_in(40),
			"the_first_function < the_second_function < the_third_function < main\n");
}

static void a_timed_wait_has_one_cause_however_it_ends(void **state)
{
	cycle(0, 0, 100, TIMED, "pause main", TIMER);
	cycle(0, 0, 200, TIMED, "pause main", 999);
	cycle(0, 0, 400, TIMED, "pause main", 0);
	assert_int_equal(ranked_ms(CAUSE_SLEEP), 700);
	assert_lacks(text(), "waiting for a lock");
}

static void a_pipe_stays_a_pipe_when_an_exit_ends_the_wait(void **state)
{
	struct interval wait = PIPE;

	wait.waking = WAITS_CHILD_EXITS;
	cycle(0, 0, 100, wait, "read main", 999);
	assert_int_equal(ranked_ms(CAUSE_PIPE), 100);
}

static void a_runtimes_lock_is_a_lock_although_it_times_out(void **state)
{
	cycle(0, 0, 300, TIMED, "take_gil eval", TIMER);
	cycle(0, 0, 100, CONDITION, "park ObjectMonitor::EnterI", TIMER);
	assert_int_equal(ranked_ms(CAUSE_LOCK), 400);
	assert_contains(text(), " 75%  in futex() on Python's GIL from take_gil");
	assert_contains(text(), " 25%  in futex() on a Java monitor from park");
	assert_contains(text(), "kscope record");
}

/* Eight workers take turns at jobs of 3 ms, which thread 0 hands out every 10 ms. */
static void run_pool(u64 feeder_run_ms, struct interval feeder_wait, u8 waking)
{
	struct interval wait = CONDITION;

	wait.waking = waking;
	for (int job = 0; job < 80; job++) {
		cycle(0, feeder_run_ms, 10 - feeder_run_ms, feeder_wait, "feed main", TIMER);
		cycle(1 + job % 8, 3, 77, wait, "take work", PID);
	}
}

static void a_pool_keeps_its_cpu_time_and_loses_its_waits_for_work(void **state)
{
	run_pool(0, NAP, WAITS_WAKES_ONE);
	assert_int_equal(ranked_ms(CAUSE_RUNNING), 240);
	assert_int_equal(ranked_ms(CAUSE_CONDITION), 0);
	assert_contains(text(), "Left out: 6.16 s of 8 worker threads: probably waiting for work");
	vec_for_each(account, &run.findings.accounts)
		assert_false((*account)->idle);
}

static void the_pool_of_a_server_leaves_only_its_work(void **state)
{
	run_pool(0, ACCEPT, WAITS_WAKES_ALL);
	assert_contains(text(), "100.0%  240 ms  running");
	assert_contains(text(), "Left out: 800 ms of app: waiting for clients");
}

static void a_pool_that_a_busy_thread_feeds_is_held_up(void **state)
{
	run_pool(9, NAP, WAITS_WAKES_ONE);
	assert_int_equal(ranked_ms(CAUSE_CONDITION), 6160);
	assert_contains(text(), "woken by app (100)\n                which was running (9");
	assert_contains(text(), "what the largest waits for:\n  kscope record");
	assert_lacks(text(), "cannot be told");
}

static void threads_that_are_woken_together_are_no_pool(void **state)
{
	run_pool(0, NAP, WAITS_WAKES_ALL);
	assert_int_equal(ranked_ms(CAUSE_CONDITION), 6160);
	assert_contains(text(), "100%  either held up or waiting for work");
}

/* Eight workers take turns at holding a lock for 20 ms. */
static void run_queue(struct interval wait)
{
	for (int thread = 0; thread < 8; thread++) {
		pid_t ahead = PID + 1 + (thread + 7) % 8;

		cycle(1 + thread, 0, 20ULL * thread, wait, "acquire work", ahead);
		for (int round = 0; round < 10; round++) {
			cycle(1 + thread, 0, 20, NAP, "hold work", TIMER);
			cycle(1 + thread, 0, round < 9 ? 140 : 140 - 20 * thread, wait,
			      "acquire work", ahead);
		}
	}
}

static void threads_that_queue_with_a_timeout_count_too(void **state)
{
	run_queue(TIMED);
	assert_int_equal(ranked_ms(CAUSE_SLEEP), 11200);
	assert_contains(text(), "while the head of the queue was sleeping");
}

static void threads_that_queue_count_and_lead_to_the_holder(void **state)
{
	run_queue(CONDITION);
	assert_int_equal(ranked_ms(CAUSE_CONDITION), 11200);
	assert_contains(text(), "while the head of the queue was sleeping (100% of that time)");
	assert_lacks(text(), "waiting for work");
}

static void a_waker_is_told_by_what_it_did_during_the_waits(void **state)
{
	/* It mostly sleeps, but computes whenever it has the lock. */
	for (int round = 0; round < 10; round++) {
		cycle(1, 20, 80, NAP, "rest work", TIMER);
		cycle(0, 0, 20, MUTEX, "lock main", PID + 1);
		cycle(0, 0, 80, ACCEPT, "serve main", TIMER);
	}
	assert_contains(
		text(),
		"woken by worker (101)\n                which was running (100% of that time)\n");
}

static void a_holders_sleep_does_not_vie_with_the_wait_that_it_causes(void **state)
{
	for (int round = 0; round < 10; round++) {
		cycle(1, 0, 21, NAP, "nap hold", TIMER);
		cycle(0, 1, 20, MUTEX, "contend main", PID + 1);
	}
	assert_contains(text(), "2 threads\n\n 95.2%  200 ms  waiting for a lock");
	assert_contains(
		text(),
		"210 ms of worker: sleeping, and so causing waits above\n          100%  in clock_nanosleep() from nap < hold\n");
}

static void spare_threads_are_not_said_to_be_idle_but_a_mutex_or_a_peer_always_counts(void **state)
{
	cycle(0, 1000, 0, NAP, NULL, TIMER);
	cycle(1, 0, 1000, MUTEX, "lock work", 0);
	cycle(2, 0, 1000, REPLY, "query work", 0);
	for (int thread = 3; thread < 15; thread++)
		cycle(thread, 0, 1000, CONDITION, "take spare", 0);
	assert_int_equal(ranked_ms(CAUSE_LOCK), 1000);
	assert_int_equal(ranked_ms(CAUSE_NETWORK), 1000);
	assert_int_equal(ranked_ms(CAUSE_CONDITION), 0);
	assert_contains(text(),
			"12 s of 12 worker threads: never woken by a thread; idle or stuck");
	assert_contains(text(), "100%  in futex() on a condition from take < spare\n");
}

static void v8s_helpers_are_left_out_only_between_tasks(void **state)
{
	cycle(0, 1000, 0, NAP, NULL, TIMER);
	cycle(1, 0, 1000, CONDITION, "uv_cond_wait PlatformWorkerThread", PID);
	cycle(2, 0, 300, CONDITION, "uv_cond_wait compile PlatformWorkerThread", PID);
	assert_int_equal(ranked_ms(CAUSE_CONDITION), 300);
	assert_contains(text(), "V8's helper threads, waiting for work");
}

static void a_long_wait_for_a_child_does_not_make_a_thread_idle(void **state)
{
	cycle(0, 0, 600, CHILD, "wait main", PID + 1);
	cycle(0, 0, 400, REPLY, "query main", TIMER);
	cycle(1, 1000, 0, NAP, NULL, TIMER);
	assert_int_equal(ranked_ms(CAUSE_CHILD), 0);
	assert_false(ledger_account(&run.ledger, PID)->idle);
}

static void timers_count_but_the_advice_is_about_the_busy_thread(void **state)
{
	cycle(0, 0, 1000, NAP, "tick main", TIMER);
	cycle(1, 0, 1000, NAP, "tick helper", TIMER);
	cycle(2, 100, 900, REPLY, "query work", TIMER);
	assert_int_equal(ranked_ms(CAUSE_SLEEP), 2000);
	assert_contains(text(), "100%  in threads that hardly run");
	assert_contains(text(), "from query < work\n");
	assert_contains(text(), "the largest besides those timers:");
}

static void threads_that_are_all_stuck_are_the_finding(void **state)
{
	cycle(0, 0, 1000, CONDITION, "first main", 0);
	cycle(1, 0, 1000, CONDITION, "second work", 0);
	assert_int_equal(ranked_ms(CAUSE_CONDITION), 2000);
	assert_contains(text(), "100%  not woken before the end");
}

static void a_server_without_clients_is_said_to_wait_for_them(void **state)
{
	cycle(0, 10, 990, ACCEPT, "serve main", 0);
	assert_contains(text(), " 99.0%  990 ms  waiting on the network");
	assert_contains(text(), "Counted above: 990 ms of app: waiting for clients");
}

static void a_parent_makes_way_for_a_watched_child(void **state)
{
	cycle(0, 0, 1000, CHILD, "reap main", PID + 1);
	cycle(1, 0, 1000, NAP, "nap work", TIMER);
	assert_contains(text(), "100.0%     1 s  sleeping");
}

static void children_from_before_the_run_are_the_next_thing_to_watch(void **state)
{
	cycle(0, 0, 1000, ACCEPT, "serve main", 0);
	vec_push(&run.target.unwatched, 77);
	machine_go_offline(run.dev.machine);
	assert_contains(text(), "children too:\n  kscope why --duration 10s -p 100,77\n");
}

static void go_is_not_said_to_sleep_or_to_lock_for_its_goroutines(void **state)
{
	cycle(0, 100, 900, CONDITION, "runtime.futex runtime.stopm", PID + 1);
	cycle(1, 0, 1000, NAP, "runtime.usleep runtime.sysmon", TIMER);
	assert_contains(text(), "100.0%  100 ms  running");
	assert_contains(text(), "what those wait for is not seen");
}

static void everything_at_once_fits_a_screen(void **state)
{
	const struct interval waits[] = { MUTEX, PIPE, REPLY, NAP, CONDITION, ACCEPT, CHILD };
	u64 seed = 2;
	size_t lines = 0;

	for (int thread = 0; thread < 28; thread++) {
		char stack[] = "a b main";

		comms_set(run.dev.machine->comms, PID + thread,
			  (char[]){ (char)('a' + thread % 9), 0 });
		for (int round = 0; round < 20; round++) {
			stack[0] = (char)('a' + random_below(&seed, 3));
			cycle(thread, 5, 45, waits[thread % 7], stack, PID + (thread + 1) % 28);
		}
	}
	cycle(28, 0, 1000, CONDITION, "take spare", 0);
	cycle(29, 0, 1000, NAP, "runtime.sysmon", TIMER);
	vec_push(&run.target.unwatched, 77);
	run.ledger.nr_reclaims = 3;
	assert_contains(text(), "hit a cgroup's memory limit 3 times");
	for (const char *at = text(); *at; at++)
		lines += *at == '\n';
	assert_in_range(lines, 20, 24);
}

#define ledger_test(name) cmocka_unit_test_setup_teardown(name, start_run, end_run)

int main(void)
{
	const struct CMUnitTest tests[] = {
		ledger_test(a_share_has_only_the_callers_that_all_of_it_has),
		ledger_test(a_wait_without_a_stack_gets_no_other_ones),
		ledger_test(the_places_of_random_stacks_add_up_and_are_true),
		ledger_test(unnamed_code_is_not_one_place),
		ledger_test(names_lose_only_their_parameters),
		ledger_test(a_terminal_gets_the_programs_own_frames_too),
		ledger_test(a_timed_wait_has_one_cause_however_it_ends),
		ledger_test(a_pipe_stays_a_pipe_when_an_exit_ends_the_wait),
		ledger_test(a_runtimes_lock_is_a_lock_although_it_times_out),
		ledger_test(a_pool_keeps_its_cpu_time_and_loses_its_waits_for_work),
		ledger_test(the_pool_of_a_server_leaves_only_its_work),
		ledger_test(a_pool_that_a_busy_thread_feeds_is_held_up),
		ledger_test(threads_that_are_woken_together_are_no_pool),
		ledger_test(threads_that_queue_with_a_timeout_count_too),
		ledger_test(threads_that_queue_count_and_lead_to_the_holder),
		ledger_test(a_waker_is_told_by_what_it_did_during_the_waits),
		ledger_test(a_holders_sleep_does_not_vie_with_the_wait_that_it_causes),
		ledger_test(
			spare_threads_are_not_said_to_be_idle_but_a_mutex_or_a_peer_always_counts),
		ledger_test(timers_count_but_the_advice_is_about_the_busy_thread),
		ledger_test(a_long_wait_for_a_child_does_not_make_a_thread_idle),
		ledger_test(v8s_helpers_are_left_out_only_between_tasks),
		ledger_test(threads_that_are_all_stuck_are_the_finding),
		ledger_test(a_server_without_clients_is_said_to_wait_for_them),
		ledger_test(a_parent_makes_way_for_a_watched_child),
		ledger_test(children_from_before_the_run_are_the_next_thing_to_watch),
		ledger_test(go_is_not_said_to_sleep_or_to_lock_for_its_goroutines),
		ledger_test(everything_at_once_fits_a_screen),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
