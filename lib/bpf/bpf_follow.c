// SPDX-License-Identifier: GPL-2.0-only
/* Loads bpf/follow.bpf.c, and seeds its bitmap from /proc. */
#include "bpf/bpf_follow.h"

#include <bpf/bpf.h>

#include "bpf/bpf_attach.h"
#include "bpf/follow.h"
#include "bpf/task_flags.h"
#include "follow.skel.h"
#include "target/proc.h"

/* Of the fields that follow the name in /proc/TID/stat, from 1. */
#define STAT_FLAGS_FIELD 7

struct bpf_follow {
	const struct target *target;
	struct follow_bpf *skeleton;
};

DEFINE_CLEANUP(struct bpf_follow *, bpf_follow_free)

void bpf_follow_free(struct bpf_follow *follow)
{
	if (!follow)
		return;
	follow_bpf__destroy(follow->skeleton);
	free(follow);
}

static int attach(struct bpf_program *program, struct bpf_link **link, struct error *err)
{
	*link = bpf_program__attach(program);
	return *link ? 0 : bpf_refused(err, -errno, "attach the programs that follow threads");
}

int bpf_follow_open(const struct target *target, struct bpf_follow **result, struct error *err)
{
	__cleanup(bpf_follow_freep) struct bpf_follow *follow = NEW(struct bpf_follow);
	struct follow_bpf *skeleton = follow_bpf__open();
	int ret = bpf_check_open(skeleton, err);

	if (ret)
		return ret;
	follow->target = target;
	follow->skeleton = skeleton;
	skeleton->rodata->follow = target->follow;
	bpf_map__set_max_entries(skeleton->maps.roots, MAX(target->pids.len, 1));
	bpf_program__set_autoload(skeleton->progs.kscope_launch, target->on_exec);

	ret = bpf_load_skeleton(skeleton->skeleton, "the programs that follow threads", err);
	if (ret)
		return ret;
	ret = attach(skeleton->progs.kscope_fork, &skeleton->links.kscope_fork, err);
	if (!ret)
		ret = attach(skeleton->progs.kscope_exec, &skeleton->links.kscope_exec, err);
	if (!ret && target->on_exec)
		ret = attach(skeleton->progs.kscope_launch, &skeleton->links.kscope_launch, err);
	if (!ret)
		*result = TAKE(follow);
	return ret;
}

/* The flag is set before sched_process_exit fires, and long before the thread is a zombie. */
static bool is_exiting(pid_t tid)
{
	char stat[256];
	const char *at;

	proc_read(tid, "stat", stat, sizeof(stat));
	at = strrchr(stat, ')');
	for (int field = 0; at && field < STAT_FLAGS_FIELD; field++)
		at = strchr(at + 1, ' ');
	return !at || strtoul(at, NULL, 10) & PF_EXITING;
}

static int add_roots(struct bpf_follow *follow, struct error *err)
{
	int roots = bpf_map__fd(follow->skeleton->maps.roots);

	vec_for_each(pid, &follow->target->pids) {
		int ret = bpf_map_update_elem(roots, pid, &(u8){ 1 }, BPF_ANY);

		if (ret)
			return bpf_refused(err, ret, "record the target's processes");
	}
	return 0;
}

static int take_in_threads(struct bpf_follow *follow, struct error *err)
{
	struct follow_members *members = &follow->skeleton->bss->members;
	__autovec thread_vec threads = {};
	int ret;

	if (follow->target->on_exec && !follow->target->loaded) {
		members->launched = follow->target->pids.at[0];
		return 0;
	}

	/* From here on the fork program takes in each new thread, and the list has all the others. */
	ret = add_roots(follow, err);
	if (ret)
		return ret;
	target_list_threads(follow->target, &threads);
	vec_for_each(thread, &threads) {
		follow_set_member(members, thread->tid, true);
		/* The exit program may have come and gone before the bit was set. */
		if (follow->skeleton->links.kscope_exit && is_exiting(thread->tid))
			follow_set_member(members, thread->tid, false);
	}
	return 0;
}

int bpf_follow_start(struct bpf_follow *follow, struct error *err)
{
	struct follow_bpf *skeleton = follow->skeleton;

	return attach(skeleton->progs.kscope_exit, &skeleton->links.kscope_exit, err) ?:
		       take_in_threads(follow, err);
}

int bpf_follow_open_lasting(const struct target *target, struct bpf_follow **result,
			    struct error *err)
{
	if (!proc_in_initial_pid_namespace())
		return error_system(err, -EOPNOTSUPP,
				    "kscope is in a PID namespace, and BPF has the host's ids");
	return bpf_follow_open(target, result, err) ?: take_in_threads(*result, err);
}

int bpf_follow_map(const struct bpf_follow *follow)
{
	return bpf_map__fd(follow->skeleton->maps.bss);
}

u64 bpf_follow_misses(const struct bpf_follow *follow)
{
	return bpf_object_misses(follow->skeleton->obj);
}

bool bpf_follow_has_tasks(const struct bpf_follow *follow)
{
	const struct follow_members *members = &follow->skeleton->bss->members;

	/* In this order, since the launched thread is counted before it stops being awaited. */
	return __atomic_load_n(&members->launched, __ATOMIC_ACQUIRE) ||
	       __atomic_load_n(&members->count, __ATOMIC_ACQUIRE);
}
