// SPDX-License-Identifier: GPL-2.0-only
#include "target/comms.h"

#include <kscope/machine.h>
#include "target/proc.h"

struct comm {
	char name[COMM_BYTES];
	u64 death; /* its number among the exits, from 1; 0 while it lives */
	bool renamed;
};

struct comms {
	struct hash by_tid;
	pid_t dead[COMMS_DEAD_MAX];
	u64 deaths, forgotten;
	char idle[COMM_BYTES + 8];
	int idle_cpu;

	bool offline;
	void (*tell)(void *arg, pid_t tid, const char *name);
	void *arg;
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

void comms_rename(struct comms *comms, pid_t tid, const char *name)
{
	comms_set(comms, tid, name);
	((struct comm *)hash_find(&comms->by_tid, &tid))->renamed = true;
}

void comms_fork(struct comms *comms, pid_t parent, pid_t child)
{
	comms_set(comms, child, comms_get(comms, parent, -1));
}

const char *comms_renamed(struct comms *comms, pid_t tid)
{
	const struct comm *comm = hash_find(&comms->by_tid, &tid);

	return comm && comm->renamed ? comm->name : NULL;
}

static void forget_oldest(struct comms *comms)
{
	pid_t tid = comms->dead[++comms->forgotten % COMMS_DEAD_MAX];
	const struct comm *comm = hash_find(&comms->by_tid, &tid);

	/* It may have been born again since. */
	if (comm && comm->death == comms->forgotten)
		hash_remove(&comms->by_tid, &tid);
}

void comms_exit(struct comms *comms, pid_t tid)
{
	struct comm *comm = hash_find(&comms->by_tid, &tid);

	if (!comm || comm->death)
		return;
	comm->death = ++comms->deaths;
	if (comms->deaths - comms->forgotten > COMMS_DEAD_MAX)
		forget_oldest(comms);
	comms->dead[comms->deaths % COMMS_DEAD_MAX] = tid;
}

void comms_trim(struct comms *comms)
{
	while (comms->deaths - comms->forgotten > COMMS_DEAD_KEPT)
		forget_oldest(comms);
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
	ssize_t len = comms->offline ? 0 : proc_read(tid, "comm", name, sizeof(name));

	if (len <= 0) {
		if (!hash_find(&comms->by_tid, &tid))
			comms_set(comms, tid, "<...>");
		comms_exit(comms, tid);
		return;
	}
	name[len - 1] = '\0';
	comms_set(comms, tid, name);
	if (comms->tell)
		comms->tell(comms->arg, tid, name);
}

void comms_watch(struct comms *comms, void (*tell)(void *arg, pid_t tid, const char *name),
		 void *arg)
{
	const struct comm *comm;

	comms->tell = tell;
	comms->arg = arg;
	hash_for_each(comm, &comms->by_tid)
		if (tell && !comm->death)
			tell(arg, *(const pid_t *)hash_key(&comms->by_tid, comm), comm->name);
}

void comms_go_offline(struct comms *comms)
{
	comms->offline = true;
}

bool comms_has_exited(const struct comms *comms, pid_t tid)
{
	const struct comm *comm = hash_find(&comms->by_tid, &tid);

	return !comm || comm->death;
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

	if (!comms->offline)
		proc_list_all_threads(&threads);
	vec_for_each(thread, &threads)
		comms_get(comms, thread->tid, -1);
}

void comms_load_target(struct comms *comms, const struct target *target)
{
	__autovec thread_vec threads = {};

	if (target->kind != TARGET_TASKS)
		comms_load_all(comms);
	else if (!comms->offline)
		target_list_threads(target, &threads);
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
