// SPDX-License-Identifier: GPL-2.0-only
#include "off_cpu.h"

struct sleeper {
	pid_t pid, tid;
	stack_id stack;
};

void off_cpu_open(struct off_cpu *off_cpu, struct prof_dev *dev)
{
	struct plan *plan = dev->plan;

	hash_init(&off_cpu->woken, sizeof(u64), sizeof(struct sleeper));
	if (!prof_dev_exporting(dev))
		return;
	dev->profile = (struct profile_spec){ .event = "off-cpu", .unit = PROFILE_NS };
	plan->pairing.every_pair = plan->pairing.keep_samples = true;
	plan->needs_samples = "an export takes the stack of every wait";
}

void off_cpu_close(struct off_cpu *off_cpu)
{
	hash_free(&off_cpu->woken);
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
	if (length_ns > dev->plan->pairing.than_ns)
		prof_dev_export(dev, &(struct profile_sample){ .time_ns = start->time_ns,
							       .pid = sleeper.pid,
							       .tid = sleeper.tid,
							       .stack = sleeper.stack,
							       .count = 1,
							       .value = length_ns,
							       .off_cpu = true });
	if (woken && off_cpu->woken.len < dev->plan->pairing.max_starts)
		*(struct sleeper *)hash_insert(&off_cpu->woken, &start->key) = sleeper;
}

void off_cpu_hold_stacks(const struct off_cpu *off_cpu, struct prof_dev *dev)
{
	const struct sleeper *sleeper;

	hash_for_each(sleeper, &off_cpu->woken)
		stacks_hold(dev->machine->stacks, sleeper->stack);
}
