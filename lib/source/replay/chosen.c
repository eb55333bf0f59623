// SPDX-License-Identifier: GPL-2.0-only
/* -p, -t, -C and --cgroups, over what a file says of its tasks. */
#include "source/replay/replay_private.h"

#include "target/cgroup.h"

#define CGROUPS_MAX 65536

void chosen_init(struct chosen *chosen)
{
	hash_init(&chosen->processes, sizeof(pid_t), sizeof(pid_t));
	hash_init(&chosen->cgroup_matches, sizeof(u64), sizeof(bool));
	members_init(&chosen->members, &(struct target){});
}

void chosen_free(struct chosen *chosen)
{
	hash_free(&chosen->processes);
	hash_free(&chosen->cgroup_matches);
	members_free(&chosen->members);
	vec_free(&chosen->unseen);
	vec_free(&chosen->listed);
	perf_cpu_map__put(chosen->cpus);
}

static bool is_wanted(const struct target *target, struct thread thread)
{
	return pid_vec_has(&target->pids, thread.pid) || pid_vec_has(&target->tids, thread.tid);
}

static void admit(struct chosen *chosen, struct thread thread)
{
	members_add(&chosen->members, thread);
	vec_for_each(id, &chosen->unseen)
		if (*id == thread.pid || *id == thread.tid)
			vec_swap_remove(&chosen->unseen, id);
}

/* Returns whether it is new. */
static bool note(struct chosen *chosen, struct thread thread)
{
	size_t known = chosen->processes.len;

	if (thread.tid > 0 && thread.tid <= THREAD_ID_MAX && thread.pid > 0)
		*(pid_t *)hash_insert(&chosen->processes, &thread.tid) = thread.pid;
	return chosen->processes.len > known;
}

void chosen_meet(struct replay *replay, struct thread thread)
{
	const struct target *target = &replay->context->target;
	struct chosen *chosen = &replay->chosen;

	if (is_wanted(target, thread) &&
	    !members_just_left(&chosen->members, thread.tid, replay->context->clock.held_ns) &&
	    note(chosen, thread))
		admit(chosen, thread);
}

static void take_birth(struct replay *replay, const struct task_change *change)
{
	const struct target *target = &replay->context->target;
	struct chosen *chosen = &replay->chosen;
	struct thread task = change->task;

	note(chosen, task);
	if (!hash_find(&chosen->processes, &task.tid))
		return;
	members_fork(&chosen->members, change->parent, task);
	/* Unlike a live target, it may be born during the run. */
	if (pid_vec_has(&chosen->unseen, task.tid))
		admit(chosen, task);
	else if (target->follow && members_find(&chosen->members, task.pid))
		members_add(&chosen->members, task);
}

void chosen_change(struct replay *replay, const struct task_change *change)
{
	struct chosen *chosen = &replay->chosen;

	if (change->kind == CHANGE_FORK) {
		take_birth(replay, change);
	} else if (change->kind == CHANGE_EXIT) {
		hash_remove(&chosen->processes, &change->task.tid);
		members_exit(&chosen->members, change->task.tid, change->time_ns);
	} else if (change->kind != CHANGE_NAMED) {
		if (change->kind == CHANGE_EXEC)
			members_exec(&chosen->members, change->task.pid);
		chosen_meet(replay, change->task);
		note(chosen, change->task);
	}
}

static void copy_ids(pid_vec *to, const pid_vec *from)
{
	vec_for_each(id, from)
		vec_push(to, *id);
}

static void take_recorded(struct target *target, const struct target *recorded)
{
	*target = (struct target){
		.kind = recorded->kind,
		.cpus = perf_cpu_map__get(recorded->cpus),
		.chosen = recorded->chosen ? perf_cpu_map__get(recorded->chosen) : NULL,
		.follow = recorded->follow,
		.on_exec = recorded->on_exec,
		.loaded = recorded->loaded,
	};
	copy_ids(&target->pids, &recorded->pids);
	copy_ids(&target->tids, &recorded->tids);
	copy_ids(&target->unwatched, &recorded->unwatched);
	vec_for_each(cgroup, &recorded->cgroups)
		vec_push(&target->cgroups, { xstrdup(cgroup->path), -1 });
}

static bool same_ids(const pid_vec *a, const pid_vec *b)
{
	vec_for_each(id, a)
		if (!pid_vec_has(b, *id))
			return false;
	return a->len == b->len;
}

static void narrow_to_tasks(struct replay *replay, const struct target_options *options)
{
	const struct target *recorded = &replay->input.target;
	struct target *target = &replay->context->target;
	struct chosen *chosen = &replay->chosen;

	target->pids.len = target->tids.len = 0;
	vec_for_each(given, &options->pids) {
		/* A thread's id names its process, as it does for kill. */
		const pid_t *pid = hash_find(&chosen->processes, given) ?: given;

		if (!pid_vec_has(&target->pids, *pid))
			vec_push(&target->pids, *pid);
	}
	if (!options->pids.len)
		copy_ids(&target->tids, &options->tids);
	if (same_ids(&target->pids, &recorded->pids) && same_ids(&target->tids, &recorded->tids))
		return;
	chosen->narrowed = true;
	target->kind = TARGET_TASKS;
	target->follow = options->pids.len;
	target->on_exec = target->loaded = false;
	target->unwatched.len = 0;
	copy_ids(&chosen->unseen, &target->pids);
	copy_ids(&chosen->unseen, &target->tids);
	if (recorded->chosen)
		context_gap(replay->context, "%s has only what the target did on some CPUs",
			    replay->input.stored.path);
	perf_cpu_map__put(TAKE(target->chosen));
}

static int narrow_to_cpus(struct replay *replay, const char *list, struct error *err)
{
	__cleanup(perf_cpu_map__putp) struct perf_cpu_map *wanted = NULL;
	struct target *target = &replay->context->target;
	struct perf_cpu_map *cpus;
	int r = cpus_parse(list, &wanted, err);

	if (r < 0)
		return r;
	if (replay->input.lacks_cpus)
		return error_usage(err,
				   "%s does not say which CPU each sample is of; make it with perf "
				   "record --sample-cpu",
				   replay->input.stored.path);
	cpus = replay->chosen.cpus = cpus_intersect(wanted, target->cpus);
	if (!cpus)
		return error_usage(err, "-C %s: %s has none of these CPUs; its highest is %d", list,
				   replay->input.stored.path, cpus_end(target->cpus) - 1);
	if (target->kind == TARGET_TASKS)
		return 0;
	perf_cpu_map__put(target->cpus);
	perf_cpu_map__put(target->chosen);
	target->cpus = perf_cpu_map__get(cpus);
	target->chosen = TAKE(wanted);
	return 0;
}

static int narrow_to_cgroups(struct replay *replay, const char *list, struct error *err)
{
	struct target *target = &replay->context->target;
	int r = cgroups_match(list, "", err);

	if (r >= 0 && !replay->input.has_cgroups)
		r = error_usage(err,
				"%s does not say which cgroup each sample is of; select with -p, "
				"or make perf.data with perf record --all-cgroups",
				replay->input.stored.path);
	replay->chosen.cgroups = list;
	target->kind = target->kind == TARGET_TASKS ? TARGET_TASKS : TARGET_CGROUPS;
	return MIN(r, 0);
}

int chosen_resolve(struct replay *replay, struct error *err)
{
	const struct target_options *options = &replay->options->target;
	struct target *target = &replay->context->target;
	struct chosen *chosen = &replay->chosen;
	bool tasks = options->pids.len || options->tids.len;
	const pid_t *pid;
	int r = 0;

	take_recorded(target, &replay->input.target);
	if (tasks)
		narrow_to_tasks(replay, options);
	if (options->no_inherit && target->follow) {
		target->follow = false;
		chosen->narrowed = true;
	}
	if (options->cpus)
		r = narrow_to_cpus(replay, options->cpus, err);
	if (r == 0 && options->cgroups)
		r = narrow_to_cgroups(replay, options->cgroups, err);

	members_free(&chosen->members);
	members_init(&chosen->members, target);
	hash_for_each(pid, &chosen->processes) {
		struct thread thread = { *pid, *(const pid_t *)hash_key(&chosen->processes, pid) };

		if (is_wanted(target, thread))
			admit(chosen, thread);
	}
	return r;
}

bool chosen_has_cgroup(struct replay *replay, u64 cgroup)
{
	struct chosen *chosen = &replay->chosen;
	bool *matches = hash_find(&chosen->cgroup_matches, &cgroup);
	__autoerror struct error checked = {};
	const char *path;

	if (matches)
		return *matches;
	path = machine_cgroup_path(replay->context->machine, cgroup);
	if (!path && cgroup)
		context_gap(replay->context,
			    "some samples are left out, since their cgroup was gone before its "
			    "name could be read");
	if (chosen->cgroup_matches.len == CGROUPS_MAX)
		hash_clear(&chosen->cgroup_matches);
	matches = hash_insert(&chosen->cgroup_matches, &cgroup);
	*matches = path && cgroups_match(chosen->cgroups, path, &checked) > 0;
	chosen->cgroup_seen |= *matches;
	return *matches;
}

void chosen_list_threads(struct replay *replay)
{
	struct chosen *chosen = &replay->chosen;
	bool all = replay->context->target.kind != TARGET_TASKS;
	const pid_t *pid;

	chosen->listed.len = 0;
	hash_for_each(pid, &chosen->processes) {
		pid_t tid = *(const pid_t *)hash_key(&chosen->processes, pid);

		if (all || members_find(&chosen->members, tid))
			vec_push(&chosen->listed, { *pid, tid });
	}
	vec_sort(&chosen->listed, compare_threads);
}

void chosen_report_gaps(struct replay *replay)
{
	const struct chosen *chosen = &replay->chosen;
	const char *path = replay->input.stored.path;

	vec_for_each(id, &chosen->unseen)
		output_gap(replay->context->output,
			   "%s has no task %d in that time; kscope --input %s lists its processes",
			   path, *id, path);
	if (chosen->cgroups && chosen->applied && !chosen->cgroup_seen)
		output_gap(replay->context->output,
			   "no sample is of a cgroup that matches %s; kscope --input %s lists them",
			   chosen->cgroups, path);
}
