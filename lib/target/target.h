/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What a device watches.
 *
 * A hit belongs to a task target if it fires in one of its threads, or is about one (see
 * event.about), and then counts once. With `follow`, a thread or process that one of them creates
 * joins at birth. A thread leaves when it exits.
 */
#pragma once

#include "target/cpus.h"
#include "target/pids.h"

/* As the command line gives it. */
struct target_options {
	const char *cpus;
	const char *cgroups;
	pid_vec pids, tids;
	bool no_inherit, ptrace, pause;
};

enum target_kind { TARGET_CPUS, TARGET_CGROUPS, TARGET_TASKS };

struct cgroup {
	char *path;
	int fd;
	bool v2;
};

struct target {
	enum target_kind kind;
	struct perf_cpu_map *cpus;   /* online ones only; all of them for TARGET_TASKS */
	struct perf_cpu_map *chosen; /* what -C narrowed them to, offline ones too; or NULL */
	VEC(struct cgroup) cgroups;  /* each with its descendants; none lies inside another */
	pid_vec pids;		     /* every thread of these processes, */
	pid_vec tids;		     /* or just these threads */
	pid_vec unwatched; /* the descendants that `pids` had already, which `follow` misses */
	bool follow;
	bool on_exec; /* pids[0] is a launched command, to be watched from its exec on */
	bool loaded;  /* that command waits at its entry point, and is watched from there instead */
	bool ptrace;  /* each new task is held at birth, so nothing needs to be inherited */
	bool paused;  /* no thread can run, or be born, while its perf events are opened */
};

/*
 * The first that is given wins: -p, -t, the launched @command (or 0), --cgroups. -C narrows only
 * the last, or the whole machine. Call target_free() even if this fails.
 */
int target_resolve(struct target *target, const struct target_options *options, pid_t command,
		   struct error *err);
void target_free(struct target *target);
/* Fills in `unwatched`. */
void target_find_unwatched(struct target *target);

/* Appends the target's threads that are alive now, by ascending tid. */
void target_list_threads(const struct target *target, thread_vec *threads);

/* Whether a thread's events are to be copied by the kernel to the tasks that it creates. */
static inline bool target_inherits(const struct target *target)
{
	return target->follow && !target->ptrace;
}
