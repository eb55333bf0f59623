// SPDX-License-Identifier: GPL-2.0-only
/* Finds the threads that were hung before the run: their count of switches never moves. */
#include <kscope/sampling.h>

#include "latency_private.h"

struct latency_blocked {
	blocked_fn *tag_of;
	const char *comms;
	u64 since_ns;
	struct hash
		waits; /* read_wait() of each thread that waited at the start, by its tid as a u64 */
	struct hash stacks; /* of some of those, likewise */
};

void latency_watch_blocked(struct prof_dev *dev, blocked_fn *tag_of, const char *comms)
{
	struct latency_blocked *blocked;

	if (!prof_dev_by_thread(dev) || dev->target->on_exec)
		return;
	blocked = NEW(struct latency_blocked);
	blocked->tag_of = tag_of;
	blocked->comms = comms;
	hash_init(&blocked->waits, sizeof(u64), sizeof(s64));
	hash_init(&blocked->stacks, sizeof(u64), sizeof(stack_id));
	latency_of(dev)->blocked = blocked;
}

void latency_blocked_free(struct latency_blocked *blocked)
{
	if (!blocked)
		return;
	hash_free(&blocked->waits);
	hash_free(&blocked->stacks);
	free(blocked);
}

/* How often the thread has waited, above the 8 bits of its letter in ps; or -1 if it is not waiting. */
static s64 read_wait(u64 tid)
{
	long count = sleeper_count_waits((pid_t)tid);
	char state = proc_state((pid_t)tid);

	if (count < 0 || !state || strchr("RZX", state) || count != sleeper_count_waits((pid_t)tid))
		return -1;
	return count << 8 | state;
}

static const struct fact wait_fact = { "task-wait", .number = read_wait, .unknown = -1 };

void latency_start(struct prof_dev *dev)
{
	struct latency_blocked *blocked = latency_of(dev)->blocked;
	__autovec thread_vec threads = {};

	if (!blocked)
		return;
	machine_list_threads(dev->machine, &threads);
	vec_for_each(thread, &threads) {
		s64 wait = facts_number(dev->machine->facts, &wait_fact, thread->tid);

		if (wait >= 0)
			*(s64 *)hash_insert(&blocked->waits, &(u64){ thread->tid }) = wait;
	}
	blocked->since_ns = prof_dev_now(dev);
}

/* The letter, if @now is the wait that the thread was in at the start. */
static char same_wait(const struct latency_blocked *blocked, pid_t tid, s64 now)
{
	const s64 *wait = hash_find(&blocked->waits, &(u64){ tid });

	return (char)(wait && now >= 0 && now >> 8 == *wait >> 8 ? now & 0x7f : 0);
}

char latency_was_blocked(struct prof_dev *dev, pid_t tid, long *nr_waits)
{
	const struct latency_blocked *blocked = latency_of(dev)->blocked;
	const s64 *wait = blocked ? hash_find(&blocked->waits, &(u64){ tid }) : NULL;

	*nr_waits = wait ? *wait >> 8 : 0;
	return (char)(wait ? *wait & 0x7f : 0);
}

void latency_set_blocked_stack(struct prof_dev *dev, pid_t tid, stack_id stack)
{
	struct latency_blocked *blocked = latency_of(dev)->blocked;

	if (blocked && hash_find(&blocked->waits, &(u64){ tid }))
		*(stack_id *)hash_insert(&blocked->stacks, &(u64){ tid }) = stack;
}

void latency_blocked_hold_stacks(const struct latency_blocked *blocked, struct stacks *stacks)
{
	const stack_id *stack;

	hash_for_each(stack, &blocked->stacks)
		stacks_hold(stacks, *stack);
}

static void note_thread(struct prof_dev *dev, pid_t tid, u64 age_ns)
{
	const struct latency_blocked *blocked = latency_of(dev)->blocked;
	char state = same_wait(blocked, tid, facts_number(dev->machine->facts, &wait_fact, tid));
	const stack_id *stack = hash_find(&blocked->stacks, &(u64){ tid });
	s64 tag;

	if (state && sched_comm_matches(blocked->comms, comms_get(dev->machine->comms, tid, -1)) &&
	    blocked->tag_of(dev, tid, state, &tag))
		latency_note_early(dev, tid, tag, stack ? *stack : NO_STACK, age_ns);
}

void latency_note_blocked(struct prof_dev *dev)
{
	struct latency *latency = dev->state;
	struct latency_blocked *blocked = latency->blocked;
	u64 now_ns = prof_dev_now(dev);
	const s64 *wait;

	if (!blocked || now_ns <= blocked->since_ns)
		return;
	/* One that began to wait just as the events were enabled has a start of its own. */
	vec_for_each(overdue, &latency->overdue)
		hash_remove(&blocked->waits, &overdue->key);
	hash_for_each(wait, &blocked->waits) {
		const u64 *tid = hash_key(&blocked->waits, wait);

		note_thread(dev, (pid_t)*tid, now_ns - blocked->since_ns);
	}
}
