// SPDX-License-Identifier: GPL-2.0-only
#include "sched/cycles.h"

struct progress {
	u64 until_ns;	/* of the intervals that have been given whole */
	u64 pending_ns; /* the start of the last one that was given as pending */
	u64 parts_ns;	/* the end of the last such part, with in_parts */
	u64 exit_ns;
	u8 depth;
};

/* One thread's cycles at work. */
struct cutter {
	struct cycles *cycles;
	struct progress *progress;
	const struct waits_batch *batch;
	u64 limit_ns;
};

void cycles_init(struct cycles *cycles, const struct stack_keys *keys, interval_fn *emit, void *arg)
{
	*cycles = (struct cycles){ .stop_ns = UINT64_MAX, .keys = keys, .emit = emit, .arg = arg };
	hash_init(&cycles->threads, sizeof(pid_t), sizeof(struct progress));
}

void cycles_free(struct cycles *cycles)
{
	hash_free(&cycles->threads);
}

/* @to_ns is 0 if it has not come. Returns whether the interval was over by the limit. */
static bool give(const struct cutter *cutter, struct interval *interval, u64 from_ns, u64 to_ns)
{
	const struct cycles *cycles = cutter->cycles;
	struct progress *progress = cutter->progress;
	bool over = to_ns && to_ns + cycles->offset_ns <= cutter->limit_ns;

	interval->from_ns = MAX(from_ns + cycles->offset_ns, progress->until_ns);
	interval->to_ns = over ? to_ns + cycles->offset_ns : cutter->limit_ns;
	if (!over)
		interval->end = cycles->stop_ns == UINT64_MAX ? END_PENDING : END_STOP;
	if (interval->to_ns < interval->from_ns)
		return over;
	if (interval->end == END_EXIT ? interval->to_ns == progress->exit_ns :
					interval->to_ns == interval->from_ns)
		return over;
	interval->new_ns = MIN(MAX(interval->from_ns, progress->parts_ns), interval->to_ns);
	if (interval->end == END_PENDING &&
	    (cycles->in_parts ? interval->new_ns == interval->to_ns :
				interval->from_ns == progress->pending_ns))
		return false;

	if (cycles->in_parts)
		progress->parts_ns = MAX(progress->parts_ns, interval->to_ns);
	if (interval->end == END_PENDING)
		progress->pending_ns = interval->from_ns;
	else
		progress->until_ns = interval->to_ns;
	if (interval->end == END_EXIT)
		progress->exit_ns = interval->to_ns;
	interval->throttled_ns = MIN(interval->throttled_ns, interval_length(interval));
	cycles->emit(cycles->arg, interval);
	return over;
}

static bool add_cycle(const struct cutter *cutter, const struct waits_cycle *cycle)
{
	const struct waits_batch *batch = cutter->batch;
	/* The thread was first seen off its CPU. */
	bool found_waiting = cycle->origin == WAITS_FOUND && cycle->ran_ns == cycle->left_ns;
	struct interval common = { .cgroup = batch->cgroup,
				   .thread = { batch->pid, batch->tid },
				   .cpu = cycle->cpu,
				   .depth = batch->depth,
				   .call = WAITS_NO_CALL };
	struct interval interval = common;

	interval.start = cycle->origin == WAITS_FOUND ? START_UNSEEN : START_SWITCH;
	interval.end = cycle->reported & SCHED_STATE_DEAD ? END_EXIT : END_SEEN;
	if (!give(cutter, &interval, cycle->ran_ns, cycle->left_ns))
		return false;

	common.stack = stack_keys_find(cutter->cycles->keys, cycle->stack);
	common.start = found_waiting ? START_UNSEEN : START_SWITCH;
	if (cutter->cycles->no_wakeups) {
		common.state = THREAD_OFF_CPU;
		common.start = cycle->origin == WAITS_BORN ? START_BIRTH : common.start;
		return give(cutter, &common, cycle->left_ns, cycle->back_ns);
	}
	if (cycle->state != WAITS_PREEMPTED) {
		interval = common;
		interval.state = THREAD_BLOCKED;
		interval.end =
			cycle->waker == WAITS_BY_UNSEEN && cycle->woken_ns == cycle->back_ns ?
				END_UNSEEN :
				END_SEEN;
		interval.other = cycle->waker;
		interval.sleep = cycle->reported & SCHED_STATE_SLEEPS;
		interval.blocked = cycle->state;
		interval.call = cycle->call;
		interval.object = cycle->object;
		interval.waking = cycle->waking;
		interval.timed = cycle->timed;
		if (!give(cutter, &interval, cycle->left_ns, cycle->woken_ns))
			return false;
		common.start = START_WAKEUP;
	}

	common.state = THREAD_RUNNABLE;
	common.start = cycle->origin == WAITS_BORN ? START_BIRTH : common.start;
	common.cpu = cycle->next_cpu;
	common.other = cycle->holder;
	common.throttled_ns = cycle->throttled_ns;
	return give(cutter, &common, cycle->woken_ns, cycle->back_ns);
}

static struct cutter cutter_for(struct cycles *cycles, const struct waits_batch *batch,
				u64 limit_ns)
{
	struct progress *progress = hash_insert(&cycles->threads, &batch->tid);

	if (!progress->until_ns || progress->depth != batch->depth)
		*progress = (struct progress){ MAX(progress->until_ns, cycles->start_ns),
					       .depth = batch->depth };
	return (struct cutter){ cycles, progress, batch, limit_ns };
}

static bool add_cycles(const struct cutter *cutter)
{
	for (u32 i = 0; i < MIN(cutter->batch->len, WAITS_BATCH); i++)
		if (!add_cycle(cutter, &cutter->batch->cycles[i]))
			return false;
	return true;
}

void cycles_add_batch(struct cycles *cycles, const struct waits_batch *batch)
{
	struct cutter cutter = cutter_for(cycles, batch, cycles->stop_ns);

	add_cycles(&cutter);
	if (batch->exited)
		hash_remove(&cycles->threads, &batch->tid);
}

void cycles_add_unsent(struct cycles *cycles, const struct waits_thread *thread, u64 until_ns)
{
	struct cutter cutter = cutter_for(cycles, &thread->batch, until_ns);
	struct waits_cycle now = thread->now;

	/* The program fills these in only when the thread is back on a CPU. */
	now.waker = thread->waker;
	now.waking = thread->waking;
	now.next_cpu = thread->cpu;
	if (now.woken_ns && !now.waker && now.waking != WAITS_KILLS)
		now.waker = WAITS_BY_UNSEEN;
	if (add_cycles(&cutter) && now.ran_ns)
		add_cycle(&cutter, &now);
}

u64 cycles_given_until(const struct cycles *cycles, pid_t tid)
{
	const struct progress *progress = hash_find(&cycles->threads, &tid);

	return progress ? progress->until_ns : cycles->start_ns;
}
