// SPDX-License-Identifier: GPL-2.0-only
/* Off-CPU accounting, on constructed switches. */
#include <linux/perf_event.h>

#include "event/machine.h"
#include "sched/tracker.h"
#include "unit.h"

#define PERIOD 100

typedef VEC(struct profile_sample) sample_vec;

static void collect(void *arg, struct profile_sample *sample)
{
	vec_push((sample_vec *)arg, *sample);
}

struct times {
	struct machine *machine;
	struct members members;
	struct event ticks, switches;
	struct tracker *tracker;
	struct wall_clock wall;
};

static void add_interval(void *wall, const struct interval *interval)
{
	wall_clock_add_interval(wall, interval);
}

static void times_init(struct times *times, sample_vec *samples)
{
	*times = (struct times){
		.machine = machine_new(NULL),
		.ticks = { .kind = EVENT_SAMPLED },
		.switches = { .kind = EVENT_SAMPLED,
			      .sampling = { .config = PERF_COUNT_SW_CONTEXT_SWITCHES,
					    .switches = true } },
		.tracker = tracker_new(),
	};
	members_init(&times->members, &(struct target){});
	wall_clock_init(&times->wall, PERIOD, collect, samples);
	tracker_add_event(times->tracker, &times->ticks);
	tracker_add_event(times->tracker, &times->switches);
	tracker_start(times->tracker,
		      &(struct tracker_config){ times->machine, 1, &times->members,
						.emit = add_interval, .arg = &times->wall });
}

static void times_free(struct times *times)
{
	tracker_free(times->tracker);
	wall_clock_free(&times->wall);
	members_free(&times->members);
	machine_free(times->machine);
}

static void feed(struct times *times, enum sample_kind kind, u64 time_ns, stack_id stack)
{
	struct sample sample = { &times->switches, .kind = kind, .time_ns = time_ns,
				 .stack = stack };

	sample.pid = sample.tid = 7;
	tracker_take(times->tracker, &sample);
}

static void tick(struct times *times, u64 time_ns)
{
	struct sample sample = { &times->ticks, .time_ns = time_ns, .stack = 1 };

	sample.pid = sample.tid = 7;
	tracker_take(times->tracker, &sample);
	wall_clock_add_tick(&times->wall, &sample);
}

static void presume_asleep(struct times *times, struct thread thread, u64 start_ns)
{
	members_add(&times->members, thread);
	tracker_presume(times->tracker, &(struct interval){ .from_ns = start_ns,
							    .thread = thread,
							    .state = THREAD_OFF_CPU });
}

static u64 off_cpu_count(const sample_vec *samples)
{
	u64 count = 0;

	vec_for_each(sample, samples)
		count += sample->off_cpu ? sample->count : 0;
	return count;
}

#define FIXTURE                                   \
	__cleanup(times_free) struct times times; \
	__autovec sample_vec samples = {};        \
	times_init(&times, &samples)

/* The records say that each run takes 20, but its clock ticks as if it took 25. */
static void time_around_a_switch_counts_once(void **state)
{
	FIXTURE;

	for (u64 run = 0; run <= 400; run++) {
		feed(&times, SAMPLE_SWITCH_IN, 1000 + run * PERIOD, NO_STACK);
		if (run % 4 == 3)
			tick(&times, 1010 + run * PERIOD);
		feed(&times, SAMPLE_SWITCH_OUT, 1020 + run * PERIOD, NO_STACK);
	}
	assert_int_equal(off_cpu_count(&samples), 300);
}

static void a_long_sleep_is_two_samples_with_its_stack(void **state)
{
	FIXTURE;

	feed(&times, SAMPLE_SWITCH_IN, 1000, NO_STACK);
	feed(&times, SAMPLE_HIT, 1030, 9);
	feed(&times, SAMPLE_SWITCH_OUT, 1040, NO_STACK);
	feed(&times, SAMPLE_SWITCH_OUT, 1500, NO_STACK);
	feed(&times, SAMPLE_SWITCH_IN, 2090, NO_STACK);

	assert_int_equal(samples.len, 2);
	assert_int_equal(samples.at[0].time_ns, 1140);
	assert_int_equal(samples.at[0].cpu_ns, 40);
	assert_int_equal(samples.at[1].time_ns, 2040);
	assert_int_equal(samples.at[1].count, 9);
	assert_int_equal(samples.at[1].stack, 9);
}

static void no_time_is_lost_however_short_the_sleeps(void **state)
{
	u64 seed = 5, now = 1, slept = 0, ran = 0, sampled = 0, last = 0, ticked = 0;
	FIXTURE;

	for (int i = 0; i < 5000; i++) {
		u64 run = 1 + random_below(&seed, 50),
		    sleep = random_below(&seed, i % 9 ? 40 : 900);

		/* A tick may come just before its switch in. */
		if (ticked + PERIOD <= ran) {
			tick(&times, now);
			ticked += PERIOD;
		}
		feed(&times, SAMPLE_SWITCH_IN, now, NO_STACK);
		feed(&times, SAMPLE_SWITCH_OUT, now + run, NO_STACK);
		now += run + sleep;
		ran += run;
		slept += sleep;
	}
	tick(&times, now);
	tick(&times, now);

	vec_for_each(sample, &samples) {
		assert_true(sample->time_ns >= last);
		last = sample->time_ns;
		sampled += sample->cpu_ns;
	}
	assert_int_equal(off_cpu_count(&samples), slept / PERIOD);
	assert_int_equal(sampled, ran);
	assert_false(samples.at[samples.len - 2].time_ns == now &&
		     !samples.at[samples.len - 2].off_cpu);
}

static void a_thread_from_before_slept_unless_it_is_seen_running_first(void **state)
{
	FIXTURE;

	presume_asleep(&times, (struct thread){ 7, 7 }, 0);
	presume_asleep(&times, (struct thread){ 7, 8 }, 0);
	tick(&times, 500);
	tracker_flush(times.tracker, 1000, END_PENDING);
	assert_int_equal(off_cpu_count(&samples), 10);
	assert_int_equal(vec_last(&samples)->tid, 8);
}

static void a_loss_is_left_out_of_a_sleep_and_ends_a_dead_threads(void **state)
{
	FIXTURE;

	presume_asleep(&times, (struct thread){ getpid(), getpid() }, 1000);
	presume_asleep(&times, (struct thread){ 1 << 23, 1 << 23 }, 1000);
	tracker_lose(times.tracker, &(struct loss){ .from_ns = 1300, .to_ns = 8000 });
	tracker_flush(times.tracker, 9000, END_PENDING);
	assert_int_equal(off_cpu_count(&samples), 3 + 3 + 10);
}

static void threads_too_brief_for_a_tick_add_up(void **state)
{
	FIXTURE;

	for (u64 born = 1000; born < 11000; born += 1000) {
		feed(&times, SAMPLE_SWITCH_IN, born, NO_STACK);
		feed(&times, SAMPLE_EXIT, born + 35, NO_STACK);
	}
	assert_int_equal(samples.len, 3);
	assert_int_equal(off_cpu_count(&samples), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(time_around_a_switch_counts_once),
		cmocka_unit_test(a_long_sleep_is_two_samples_with_its_stack),
		cmocka_unit_test(no_time_is_lost_however_short_the_sleeps),
		cmocka_unit_test(a_thread_from_before_slept_unless_it_is_seen_running_first),
		cmocka_unit_test(a_loss_is_left_out_of_a_sleep_and_ends_a_dead_threads),
		cmocka_unit_test(threads_too_brief_for_a_tick_add_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
