// SPDX-License-Identifier: GPL-2.0-only
#include <kscope/intervals.h>

/* If exits are missed, the table starts afresh here. That costs each thread less than a period. */
#define MAX_THREADS (1 << 18)
/*
 * A thread's clock starts before the record of its switch in, and stops after that of its switch
 * out. That takes about 10 us in a virtual machine. No wait gives up more than this for it.
 */
#define MAX_OVERLAP_NS (50 * NSEC_PER_USEC)

struct wall_thread {
	struct thread thread;
	u64 on_ns, off_ns; /* not yet in any sample */
	u64 last_tick_ns, since_tick_ns;
	s64 ahead_ns; /* what its ticks stand for, less its runs and what its waits gave up */
	int cpu;      /* of its last tick */
};

void wall_clock_init(struct wall_clock *wall, u64 period_ns, wall_sample_fn *emit, void *arg)
{
	*wall = (struct wall_clock){ .period_ns = period_ns, .emit = emit, .arg = arg };
	hash_init(&wall->by_tid, sizeof(pid_t), sizeof(struct wall_thread));
}

void wall_clock_free(struct wall_clock *wall)
{
	hash_free(&wall->by_tid);
}

static struct wall_thread *find(struct wall_clock *wall, struct thread thread)
{
	struct wall_thread *time;

	if (unlikely(wall->by_tid.len > MAX_THREADS))
		hash_clear(&wall->by_tid);
	time = hash_insert(&wall->by_tid, &thread.tid);
	time->thread = thread;
	return time;
}

static void emit(struct wall_clock *wall, struct wall_thread *time, u64 at_ns, stack_id stack,
		 u64 count, bool off_cpu)
{
	wall->emit(wall->arg, &(struct profile_sample){
				      .time_ns = at_ns,
				      .pid = time->thread.pid,
				      .tid = time->thread.tid,
				      .stack = stack,
				      .count = count,
				      .value = count * wall->period_ns,
				      .cpu_ns = time->on_ns,
				      .off_cpu = off_cpu,
				      .cpu = time->cpu,
			      });
	time->on_ns = 0;
}

void wall_clock_add_tick(struct wall_clock *wall, const struct sample *sample)
{
	struct wall_thread *time = find(wall, (struct thread){ sample->pid, sample->tid });

	if (sample->time_ns == time->last_tick_ns)
		return;
	time->last_tick_ns = sample->time_ns;
	time->cpu = sample->cpu;
	time->since_tick_ns = 0;
	time->on_ns = wall->ticks_first ? wall->period_ns : time->on_ns;
	time->ahead_ns += wall->ticks_by_cpu ? 0 : (s64)wall->period_ns;
	emit(wall, time, sample->time_ns, sample->stack, 1, false);
}

/* The part of @wait that the ticks have counted already. */
static u64 take_overlap(struct wall_thread *time, const struct interval *wait)
{
	u64 overlap_ns = MIN(wait->to_ns - wait->new_ns, MAX_OVERLAP_NS);

	if (time->ahead_ns <= 0 || wait->state != THREAD_OFF_CPU || wait->new_ns != wait->from_ns)
		return 0;
	overlap_ns = MIN(overlap_ns, (u64)time->ahead_ns);
	time->ahead_ns -= (s64)overlap_ns;
	return overlap_ns;
}

static void add_wait(struct wall_clock *wall, struct wall_thread *time, const struct interval *wait)
{
	u64 from_ns = wait->new_ns + take_overlap(time, wait);
	u64 first_ns = from_ns + wall->period_ns - time->off_ns, count;

	time->off_ns += wait->to_ns - from_ns;
	count = time->off_ns / wall->period_ns;
	time->off_ns %= wall->period_ns;
	/* Two samples are enough to draw a long sleep from its start to its end. */
	if (count)
		emit(wall, time, first_ns, wait->stack, 1, true);
	if (count > 1)
		emit(wall, time, wait->to_ns - time->off_ns, wait->stack, count - 1, true);
}

/* A new task's clock starts a whole period, so one that lives briefly is never sampled. */
static void add_exit(struct wall_clock *wall, struct wall_thread *time, u64 now_ns)
{
	wall->unsampled_ns += wall->ticks_by_cpu ? 0 : time->since_tick_ns % wall->period_ns;
	if (wall->unsampled_ns >= wall->period_ns) {
		wall->unsampled_ns -= wall->period_ns;
		emit(wall, time, now_ns, NO_STACK, 1, false);
	}
	hash_remove(&wall->by_tid, &(pid_t){ time->thread.tid });
}

void wall_clock_add_interval(struct wall_clock *wall, const struct interval *interval)
{
	struct wall_thread *time = find(wall, interval->thread);

	if (interval->state != THREAD_RUNNING) {
		add_wait(wall, time, interval);
		return;
	}
	time->on_ns += wall->ticks_first ? 0 : interval->to_ns - interval->new_ns;
	time->since_tick_ns += interval->to_ns - interval->new_ns;
	time->ahead_ns -= (s64)(interval->to_ns - interval->new_ns);
	if (interval->end == END_EXIT)
		add_exit(wall, time, interval->to_ns);
}
