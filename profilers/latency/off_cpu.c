// SPDX-License-Identifier: GPL-2.0-only
#include "off_cpu.h"

#include <kscope/sampling.h>

struct sleeper {
	pid_t pid, tid;
	stack_id stack;
};

void off_cpu_open(struct off_cpu *off_cpu, struct prof_dev *dev)
{
	struct plan *plan = dev->plan;

	hash_init(&off_cpu->woken, sizeof(u64), sizeof(struct sleeper));
	hash_init(&off_cpu->early, sizeof(pid_t), sizeof(struct sleeper));
	if (!prof_dev_exporting(dev))
		return;
	dev->profile = (struct profile_spec){ .event = "off-cpu", .unit = PROFILE_NS };
	plan->pairing.every_pair = plan->pairing.keep_samples = true;
	plan->needs_samples = "an export takes the stack of every wait";
}

void off_cpu_close(struct off_cpu *off_cpu)
{
	hash_free(&off_cpu->woken);
	hash_free(&off_cpu->early);
}

static void export_wait(struct prof_dev *dev, const struct sleeper *sleeper, u64 start_ns,
			u64 end_ns)
{
	if (end_ns > start_ns + dev->plan->pairing.than_ns)
		prof_dev_export(dev, &(struct profile_sample){ .time_ns = start_ns,
							       .pid = sleeper->pid,
							       .tid = sleeper->tid,
							       .stack = sleeper->stack,
							       .count = 1,
							       .value = end_ns - start_ns,
							       .off_cpu = true });
}

void off_cpu_start(struct off_cpu *off_cpu, struct prof_dev *dev)
{
	__autovec thread_vec threads = {};

	off_cpu->start_ns = prof_dev_now(dev);
	if (prof_dev_exporting(dev) && latency_of(dev)->blocked)
		target_list_threads(dev->target, &threads);
	vec_for_each(thread, &threads) {
		stack_id stack = NO_STACK;

		if (!latency_still_blocked(dev, thread->tid))
			continue;
		if (!dev->options->callchain.user.off)
			stack = sleeper_stack_from_proc(dev->machine, *thread);
		/* If it has run meanwhile, the stack is that of another wait. */
		if (!stack || !latency_still_blocked(dev, thread->tid))
			stack = stacks_with_note(dev->machine->stacks, NO_STACK,
						 "[stack not seen]");
		*(struct sleeper *)hash_insert(&off_cpu->early, &thread->tid) =
			(struct sleeper){ thread->pid, thread->tid, stack };
	}
}

static void end_early_wait(struct off_cpu *off_cpu, struct prof_dev *dev, pid_t tid, u64 end_ns)
{
	const struct sleeper *sleeper = hash_find(&off_cpu->early, &tid);

	if (!sleeper)
		return;
	export_wait(dev, sleeper, off_cpu->start_ns, end_ns);
	hash_remove(&off_cpu->early, &tid);
}

void off_cpu_see(struct off_cpu *off_cpu, struct prof_dev *dev, const struct sample *sample)
{
	if (likely(!off_cpu->early.len))
		return;
	end_early_wait(off_cpu, dev, sample->tid, sample->time_ns);
	if (sample->event->about)
		end_early_wait(off_cpu, dev, (pid_t)sample_number(sample, sample->event->about),
			       sample->time_ns);
}

void off_cpu_finish(struct off_cpu *off_cpu, struct prof_dev *dev)
{
	const struct sleeper *sleeper;

	hash_for_each(sleeper, &off_cpu->early)
		export_wait(dev, sleeper, off_cpu->start_ns, prof_dev_now(dev));
	hash_clear(&off_cpu->early);
}

/* A wait that a wake-up starts has the waker's sample, and belongs under the sleep before it. */
static struct sleeper take_sleeper(struct off_cpu *off_cpu, const struct pair_start *start)
{
	const struct sleeper *woken = hash_find(&off_cpu->woken, &start->key);
	struct sleeper sleeper = woken ? *woken : (struct sleeper){};

	hash_remove(&off_cpu->woken, &start->key);
	if (start->stack)
		return (struct sleeper){ start->sample->pid, start->sample->tid, start->stack };
	return sleeper;
}

void off_cpu_add(struct off_cpu *off_cpu, struct prof_dev *dev, const struct pair_start *start,
		 u64 length_ns, bool woken)
{
	struct sleeper sleeper;

	if (!prof_dev_exporting(dev) || pair_is_mark(start))
		return;
	sleeper = take_sleeper(off_cpu, start);
	if (!sleeper.stack)
		return;
	export_wait(dev, &sleeper, start->time_ns, start->time_ns + length_ns);
	if (woken && off_cpu->woken.len < dev->plan->pairing.max_starts)
		*(struct sleeper *)hash_insert(&off_cpu->woken, &start->key) = sleeper;
}

void off_cpu_hold_stacks(const struct off_cpu *off_cpu, struct prof_dev *dev)
{
	const struct sleeper *sleeper;

	hash_for_each(sleeper, &off_cpu->woken)
		stacks_hold(dev->machine->stacks, sleeper->stack);
	hash_for_each(sleeper, &off_cpu->early)
		stacks_hold(dev->machine->stacks, sleeper->stack);
}
