// SPDX-License-Identifier: GPL-2.0-only
#include "sched/thread_time.h"

#include "target/proc.h"

enum whereabouts { UNKNOWN, ON_CPU, OFF_CPU, PRESUMED_OFF };

struct thread_time {
	struct thread thread;
	enum whereabouts state;
	u64 since_ns;
	u64 on_ns, off_ns; /* not yet in any sample */
	u64 last_tick_ns, since_tick_ns;
	stack_id sleep_stack;
	int cpu; /* of its last tick */
};

void thread_times_init(struct thread_times *times, u64 period_ns, thread_time_fn *emit, void *arg)
{
	*times = (struct thread_times){ .period_ns = period_ns, .emit = emit, .arg = arg };
	hash_init(&times->by_tid, sizeof(pid_t), sizeof(struct thread_time));
}

void thread_times_free(struct thread_times *times)
{
	hash_free(&times->by_tid);
}

static struct thread_time *find(struct thread_times *times, struct thread thread)
{
	struct thread_time *time = hash_insert(&times->by_tid, &thread.tid);

	time->thread = thread;
	return time;
}

static void emit(struct thread_times *times, struct thread_time *time, u64 at_ns, stack_id stack,
		 u64 count, bool off_cpu)
{
	times->emit(times->arg, &(struct profile_sample){
					.time_ns = at_ns,
					.pid = time->thread.pid,
					.tid = time->thread.tid,
					.stack = stack,
					.count = count,
					.value = count * times->period_ns,
					.cpu_ns = time->on_ns,
					.off_cpu = off_cpu,
					.cpu = time->cpu,
				});
	time->on_ns = 0;
}

/* Books the time up to @now_ns to the state that the thread is in. */
static void advance(struct thread_times *times, struct thread_time *time, u64 now_ns)
{
	u64 from_ns = time->since_ns, first_ns = from_ns + times->period_ns - time->off_ns, count;

	now_ns = MAX(now_ns, from_ns);
	time->since_ns = now_ns;
	if (time->state == ON_CPU) {
		time->on_ns += now_ns - from_ns;
		time->since_tick_ns += now_ns - from_ns;
	}
	if (time->state != OFF_CPU && time->state != PRESUMED_OFF)
		return;

	time->off_ns += now_ns - from_ns;
	count = time->off_ns / times->period_ns;
	time->off_ns %= times->period_ns;
	/* Two samples are enough to draw a long sleep from its start to its end. */
	if (count)
		emit(times, time, first_ns, time->sleep_stack, 1, true);
	if (count > 1)
		emit(times, time, now_ns - time->off_ns, time->sleep_stack, count - 1, true);
}

/* The thread is on a CPU at @now_ns, whether or not its switch in was seen yet. */
static void see_running(struct thread_times *times, struct thread_time *time, u64 now_ns)
{
	if (time->state == PRESUMED_OFF)
		time->state = UNKNOWN;
	advance(times, time, now_ns);
	if (time->state == OFF_CPU)
		time->sleep_stack = NO_STACK;
	time->state = ON_CPU;
}

void thread_times_presume_asleep(struct thread_times *times, struct thread thread, u64 start_ns)
{
	struct thread_time *time = find(times, thread);

	time->state = PRESUMED_OFF;
	time->since_ns = start_ns;
}

void thread_times_tick(struct thread_times *times, const struct sample *sample)
{
	struct thread_time *time = find(times, (struct thread){ sample->pid, sample->tid });

	if (sample->time_ns == time->last_tick_ns)
		return;
	time->last_tick_ns = sample->time_ns;
	time->cpu = sample->cpu;
	see_running(times, time, sample->time_ns);
	time->since_tick_ns = 0;
	emit(times, time, time->since_ns, sample->stack, 1, false);
}

/* A new task's clock starts a whole period, so one that lives briefly is never sampled. */
static void see_exit(struct thread_times *times, struct thread_time *time, u64 now_ns)
{
	see_running(times, time, now_ns);
	times->unsampled_ns += time->since_tick_ns % times->period_ns;
	if (times->unsampled_ns >= times->period_ns) {
		times->unsampled_ns -= times->period_ns;
		emit(times, time, time->since_ns, NO_STACK, 1, false);
	}
}

void thread_times_switch(struct thread_times *times, const struct sample *sample)
{
	struct thread_time *time = find(times, (struct thread){ sample->pid, sample->tid });

	switch (sample->kind) {
	case SAMPLE_HIT:
		see_running(times, time, sample->time_ns);
		time->sleep_stack = sample->stack;
		break;
	case SAMPLE_SWITCH_OUT:
		if (time->state != OFF_CPU)
			see_running(times, time, sample->time_ns);
		time->state = OFF_CPU;
		break;
	case SAMPLE_SWITCH_IN:
		if (time->state == PRESUMED_OFF)
			time->state = OFF_CPU;
		see_running(times, time, sample->time_ns);
		break;
	case SAMPLE_EXIT:
		see_exit(times, time, sample->time_ns);
		hash_remove(&times->by_tid, &sample->tid);
		break;
	}
}

void thread_times_flush(struct thread_times *times, u64 now_ns)
{
	struct thread_time *time;

	hash_for_each(time, &times->by_tid)
		advance(times, time, now_ns);
}

void thread_times_lose(struct thread_times *times, const struct loss *loss)
{
	__autovec thread_vec sleepers = {};
	struct thread_time *time;

	thread_times_flush(times, loss->from_ns);
	hash_for_each(time, &times->by_tid)
		if (time->state == OFF_CPU || time->state == PRESUMED_OFF)
			vec_push(&sleepers, time->thread);
	hash_clear(&times->by_tid);
	/* An exit may be among what was lost. */
	vec_for_each(thread, &sleepers)
		if (proc_alive(thread->tid))
			thread_times_presume_asleep(times, *thread, loss->to_ns);
}
