/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What a device watches.
 *
 * A hit belongs to a task target if it fires in one of its threads, or is about one (see
 * event.about), and then counts once. With `follow`, a thread or process that one of them creates
 * joins at birth. A thread leaves when it exits.
 */
#pragma once

#include "base/vec.h"
#include "target/cpus.h"

typedef VEC(pid_t) pid_vec;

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
	struct perf_cpu_map *cpus;  /* online ones only; all of them for TARGET_TASKS */
	VEC(struct cgroup) cgroups; /* each with its descendants; none lies inside another */
	pid_vec pids;		    /* every thread of these processes, */
	pid_vec tids;		    /* or just these threads */
	bool follow;
	bool on_exec; /* pids[0] is a launched command, to be watched from its exec on */
};

struct thread {
	pid_t pid, tid;
};

typedef VEC(struct thread) thread_vec;

/* Appends the target's threads that are alive now, by ascending tid. */
void target_list_threads(const struct target *target, thread_vec *threads);
