// SPDX-License-Identifier: GPL-2.0-only
/* Finds the threads that were hung before the run: their count of switches never moves. */
#include <fnmatch.h>
#include <kscope/machine.h>

#include "latency.h"

struct latency_blocked {
	blocked_fn *tag_of;
	const char *comms;
	u64 since_ns;
	struct hash switches; /* by the tid, as a u64, of each thread that waited at the start */
};

void latency_watch_blocked(struct prof_dev *dev, blocked_fn *tag_of, const char *comms)
{
	struct latency_blocked *blocked;

	if (!prof_dev_by_thread(dev) || dev->target->on_exec)
		return;
	blocked = NEW(struct latency_blocked);
	blocked->tag_of = tag_of;
	blocked->comms = comms;
	hash_init(&blocked->switches, sizeof(u64), sizeof(long));
	latency_of(dev)->blocked = blocked;
}

void latency_blocked_free(struct latency_blocked *blocked)
{
	if (blocked)
		hash_free(&blocked->switches);
	free(blocked);
}

static bool is_waiting(char state)
{
	return state && !strchr("RZX", state);
}

static long count_waits(pid_t tid)
{
	return proc_status(tid, "voluntary_ctxt_switches");
}

void latency_start(struct prof_dev *dev)
{
	struct latency_blocked *blocked = latency_of(dev)->blocked;
	__autovec thread_vec threads = {};

	if (!blocked)
		return;
	target_list_threads(dev->target, &threads);
	vec_for_each(thread, &threads) {
		long waits = count_waits(thread->tid);

		if (waits >= 0 && is_waiting(proc_state(thread->tid)))
			*(long *)hash_insert(&blocked->switches, &(u64){ thread->tid }) = waits;
	}
	blocked->since_ns = prof_dev_now(dev);
}

static bool is_named(const char *comms, const char *comm)
{
	__autofree char *copy = xstrdup(comms);
	char *rest = copy;

	for (const char *name; (name = strsep(&rest, ","));)
		if (fnmatch(name, comm, 0) == 0)
			return true;
	return false;
}

/* If so, it sets @tag. */
static bool is_still_blocked(struct prof_dev *dev, pid_t tid, s64 *tag)
{
	const struct latency_blocked *blocked = latency_of(dev)->blocked;
	const long *waits = hash_find(&blocked->switches, &(u64){ tid });
	char state = waits ? proc_state(tid) : '\0';

	if (!is_waiting(state) || !blocked->tag_of(dev, tid, state, tag) ||
	    count_waits(tid) != *waits)
		return false;
	return !blocked->comms || is_named(blocked->comms, comms_get(dev->machine->comms, tid, -1));
}

bool latency_still_blocked(struct prof_dev *dev, pid_t tid)
{
	return is_still_blocked(dev, tid, &(s64){ 0 });
}

static void note_thread(struct prof_dev *dev, pid_t tid, u64 age_ns)
{
	struct latency *latency = dev->state;
	struct pair_start start = { .key = tid };
	size_t nr_overdue = latency->overdue.len;

	if (!is_still_blocked(dev, tid, &start.tag))
		return;
	latency_note_pending(dev, &start, age_ns);
	if (latency->overdue.len > nr_overdue)
		vec_last(&latency->overdue)->before_run = true;
}

void latency_note_blocked(struct prof_dev *dev)
{
	struct latency *latency = dev->state;
	struct latency_blocked *blocked = latency->blocked;
	u64 now_ns = prof_dev_now(dev);
	long *waits;

	if (!blocked || now_ns <= blocked->since_ns)
		return;
	/* One that began to wait just as the events were enabled has a start of its own. */
	vec_for_each(overdue, &latency->overdue) {
		waits = hash_find(&blocked->switches, &overdue->key);
		if (waits)
			*waits = LONG_MIN;
	}
	hash_for_each(waits, &blocked->switches) {
		const u64 *tid = hash_key(&blocked->switches, waits);

		note_thread(dev, (pid_t)*tid, now_ns - blocked->since_ns);
	}
}
