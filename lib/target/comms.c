// SPDX-License-Identifier: GPL-2.0-only
#include "target/comms.h"

#include "base/hash.h"
#include "target/proc.h"

struct comm {
	char name[COMM_BYTES];
	u64 death; /* its number among the exits, from 1; 0 while it lives */
};

struct comms {
	struct hash by_tid;
	pid_t dead[COMMS_DEAD_MAX];
	u64 deaths;
	char idle[COMM_BYTES + 8];
	int idle_cpu;
};

struct comms *comms_new(void)
{
	struct comms *comms = NEW(struct comms);

	hash_init(&comms->by_tid, sizeof(pid_t), sizeof(struct comm));
	return comms;
}

void comms_free(struct comms *comms)
{
	hash_free(&comms->by_tid);
	free(comms);
}

void comms_set(struct comms *comms, pid_t tid, const char *name)
{
	struct comm comm = {};

	/* @name may be another task's, which the insertion would move. */
	memcpy(comm.name, name, strnlen(name, COMM_BYTES - 1));
	*(struct comm *)hash_insert(&comms->by_tid, &tid) = comm;
}

void comms_exit(struct comms *comms, pid_t tid)
{
	struct comm *comm = hash_find(&comms->by_tid, &tid);
	pid_t *slot, oldest;

	if (!comm || comm->death)
		return;
	comm->death = ++comms->deaths;
	slot = &comms->dead[comms->deaths % COMMS_DEAD_MAX];
	oldest = *slot;
	*slot = tid;

	/* The oldest may have been born again since. */
	comm = hash_find(&comms->by_tid, &oldest);
	if (comm && comm->death && comm->death + COMMS_DEAD_MAX == comms->deaths)
		hash_remove(&comms->by_tid, &oldest);
}

static const char *idle_name(struct comms *comms, int cpu)
{
	if (!comms->idle[0] || comms->idle_cpu != cpu) {
		memset(comms->idle, 0, sizeof(comms->idle));
		snprintf(comms->idle, sizeof(comms->idle), cpu < 0 ? "swapper" : "swapper/%d", cpu);
		comms->idle_cpu = cpu;
	}
	return comms->idle;
}

static void load(struct comms *comms, pid_t tid)
{
	char name[64];
	ssize_t len = proc_read(tid, "comm", name, sizeof(name));

	if (len <= 0) {
		if (!hash_find(&comms->by_tid, &tid))
			comms_set(comms, tid, "<...>");
		comms_exit(comms, tid);
		return;
	}
	name[len - 1] = '\0';
	comms_set(comms, tid, name);
}

const char *comms_get(struct comms *comms, pid_t tid, int cpu)
{
	struct comm *comm;

	if (!tid)
		return idle_name(comms, cpu);
	while (unlikely(!(comm = hash_find(&comms->by_tid, &tid))))
		load(comms, tid);
	return comm->name;
}

void comms_load_all(struct comms *comms)
{
	__autovec thread_vec threads = {};

	proc_list_all_threads(&threads);
	vec_for_each(thread, &threads)
		comms_get(comms, thread->tid, -1);
}

void comms_refresh(struct comms *comms)
{
	__autovec pid_vec tids = {};
	const struct comm *comm;

	hash_for_each(comm, &comms->by_tid)
		if (!comm->death)
			vec_push(&tids, *(const pid_t *)hash_key(&comms->by_tid, comm));
	vec_for_each(tid, &tids)
		load(comms, *tid);
}
