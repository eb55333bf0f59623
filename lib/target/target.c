// SPDX-License-Identifier: GPL-2.0-only
#include "target/target.h"

#include <kscope/machine.h>
#include "target/cgroup.h"
#include "target/cpus.h"
#include "target/proc.h"

#define LISTINGS_MAX 4

static int add_processes(struct target *target, const pid_vec *pids, struct error *err)
{
	vec_for_each(given, pids) {
		/* A thread's id names its process, as it does for kill. */
		long pid = proc_status(*given, "Tgid");
		__autovec thread_vec threads = {};

		if (pid > 0)
			proc_list_threads(pid, &threads);
		if (!threads.len)
			return error_system(err, -ESRCH,
					    "process %d %s; find its pid with ps or pgrep", *given,
					    pid > 0 ? "has exited" : "does not exist");
		if (!pid_vec_has(&target->pids, pid))
			vec_push(&target->pids, pid);
	}
	return 0;
}

static int add_threads(struct target *target, const pid_vec *tids, struct error *err)
{
	vec_for_each(tid, tids) {
		if (!proc_alive(*tid))
			return error_system(err, -ESRCH,
					    "thread %d does not exist; list threads with ps -eL",
					    *tid);
		if (!pid_vec_has(&target->tids, *tid))
			vec_push(&target->tids, *tid);
	}
	return 0;
}

static int narrow_cpus(struct target *target, const char *list, struct error *err)
{
	__cleanup(perf_cpu_map__putp) struct perf_cpu_map *wanted = NULL, *online = NULL;
	int r = cpus_parse(list, &wanted, err);

	if (r < 0) {
		error_prefix(err, "-C");
		return r;
	}
	if (target->kind == TARGET_TASKS)
		return 0;
	online = target->cpus;
	target->cpus = cpus_intersect(wanted, online);
	target->chosen = TAKE(wanted);
	if (!target->cpus)
		return error_usage(
			err, "-C %s: none of these CPUs is online; the highest that is, is %d",
			list, perf_cpu_map__max(online).cpu);
	return 0;
}

int target_resolve(struct target *target, const struct target_options *options, pid_t command,
		   struct error *err)
{
	bool tasks = options->pids.len || options->tids.len || command;
	int r;

	*target = (struct target){
		.kind = tasks		 ? TARGET_TASKS :
			options->cgroups ? TARGET_CGROUPS :
					   TARGET_CPUS,
		.cpus = cpus_online(),
		.follow =
			tasks && !options->no_inherit && (options->pids.len || !options->tids.len),
	};
	target->ptrace = options->ptrace && target->follow;
	if (options->cpus) {
		r = narrow_cpus(target, options->cpus, err);
		if (r < 0)
			return r;
	}

	if (options->pids.len)
		return add_processes(target, &options->pids, err);
	if (options->tids.len)
		return add_threads(target, &options->tids, err);
	if (command) {
		vec_push(&target->pids, command);
		target->on_exec = true;
		return 0;
	}
	return options->cgroups ? cgroups_resolve(target, options->cgroups, err) : 0;
}

void target_find_unwatched(struct target *target)
{
	struct process {
		pid_t pid, parent;
	};
	__autovec VEC(struct process) processes = {};
	__autovec pid_vec pids = {}, family = {};

	if (target->on_exec || !target->follow || !target->pids.len)
		return;
	proc_list("/proc", &pids);
	vec_for_each(pid, &pids)
		if (*pid != getpid() && !pid_vec_has(&target->pids, *pid))
			vec_push(&processes, { *pid, (pid_t)proc_status(*pid, "PPid") });
	vec_for_each(pid, &target->pids)
		vec_push(&family, *pid);
	for (size_t member = 0; member < family.len; member++) {
		vec_for_each(process, &processes) {
			if (process->parent != family.at[member] || !proc_alive(process->pid))
				continue;
			process->parent = 0;
			vec_push(&family, process->pid);
			vec_push(&target->unwatched, process->pid);
		}
	}
}

void target_free(struct target *target)
{
	perf_cpu_map__put(TAKE(target->cpus));
	perf_cpu_map__put(TAKE(target->chosen));
	vec_for_each(cgroup, &target->cgroups) {
		free(cgroup->path);
		close_fd(&cgroup->fd);
	}
	vec_free(&target->cgroups);
	vec_free(&target->pids);
	vec_free(&target->tids);
	vec_free(&target->unwatched);
}

static void sort_uniquely(thread_vec *threads)
{
	size_t kept = 0;

	vec_sort(threads, compare_threads);
	vec_for_each(thread, threads)
		if (!kept || threads->at[kept - 1].tid != thread->tid)
			threads->at[kept++] = *thread;
	threads->len = kept;
}

void target_list_threads(const struct target *target, thread_vec *threads)
{
	/* /proc may skip a live thread if another exits meanwhile, so read until nothing is new. */
	for (size_t pass = 0, before = SIZE_MAX; pass < LISTINGS_MAX && before != threads->len;
	     pass++) {
		before = threads->len;
		vec_for_each(pid, &target->pids)
			proc_list_threads(*pid, threads);
		sort_uniquely(threads);
	}
	vec_for_each(tid, &target->tids) {
		long pid = proc_status(*tid, "Tgid");

		if (pid > 0 && proc_alive(*tid))
			vec_push(threads, { pid, *tid });
	}
	vec_sort(threads, compare_threads);
}
