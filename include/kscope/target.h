/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What a run watches: CPUs, cgroups or tasks. Its hooks find that in dev->target.
 *
 * A hit belongs to a task target if it fires in one of its threads, or is about one (see
 * event.about), and then counts once. With `follow`, a thread or process that one of them creates
 * joins at birth. A thread leaves when it exits.
 */
#pragma once

#include <perf/cpumap.h>

#include <kscope/base.h>

/* ==== Threads ==== */

typedef VEC(pid_t) pid_vec;

struct thread {
	pid_t pid, tid;
};

typedef VEC(struct thread) thread_vec;

bool pid_vec_has(const pid_vec *pids, pid_t wanted);
/* For vec_sort(). */
int compare_pids(const void *a, const void *b);
int compare_threads(const void *a, const void *b);

/* Sorts @pids, and writes them as a line such as "0-3,8". */
void write_ranges(struct writer *out, pid_vec *pids);

/* ==== Lists of CPUs ==== */
/* They are libperf's maps, which count their references. */

DEFINE_CLEANUP(struct perf_cpu_map *, perf_cpu_map__put)
/* "0-3,8". The CPUs need not exist. */
int cpus_parse(const char *text, struct perf_cpu_map **cpus, struct error *err);
/* A new map, or NULL if they share no CPU. */
struct perf_cpu_map *cpus_intersect(const struct perf_cpu_map *a, const struct perf_cpu_map *b);

/* The length of an array that these CPUs index. */
static inline int cpus_end(const struct perf_cpu_map *cpus)
{
	return perf_cpu_map__cpu(cpus, perf_cpu_map__nr(cpus) - 1).cpu + 1;
}

static inline bool cpus_have(const struct perf_cpu_map *cpus, int cpu)
{
	return perf_cpu_map__has(cpus, (struct perf_cpu){ cpu });
}

/* ==== The target ==== */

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
