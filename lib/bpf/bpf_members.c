// SPDX-License-Identifier: GPL-2.0-only
/* Loads bpf/members.bpf.c, and seeds its bitmaps from /proc. */
#include "bpf/bpf_members.h"

#include <bpf/bpf.h>

#include "bpf/bpf_attach.h"
#include "bpf/bpf_offsets.h"
#include "bpf/members.h"
#include "bpf/task_flags.h"
#include "members.skel.h"
#include "target/proc.h"

#define STAT_FLAGS_FIELD 9

struct bpf_members {
	struct machine *machine;
	struct members_bpf *skeleton;
	unsigned int nr_users;
};

DEFINE_CLEANUP(struct bpf_members *, bpf_members_put)

void bpf_members_put(struct bpf_members *members)
{
	if (!members || --members->nr_users)
		return;
	members->machine->bpf_members = NULL;
	members_bpf__destroy(members->skeleton);
	free(members);
}

static int load(struct bpf_members *members, const struct target *target, struct error *err)
{
	struct members_bpf *skeleton = members_bpf__open();
	int ret = bpf_check_open(skeleton, err);
	__u64 pid_offset;

	if (ret)
		return ret;
	members->skeleton = skeleton;
	ret = bpf_find_offsets(
		&(struct offset_query){ "task_struct", "pid", MEMBER_INTEGER, &pid_offset }, 1);
	if (ret)
		return bpf_refused(err, ret,
				   ret == -EPERM ? "load the programs that follow threads" :
						   "find task_struct in the kernel's BTF");
	skeleton->rodata->pid_offset = pid_offset;
	skeleton->rodata->follow = target->follow;
	bpf_map__set_max_entries(skeleton->maps.roots, MAX(target->pids.len, 1));
	bpf_program__set_autoload(skeleton->progs.kscope_launch, target->on_exec);
	bpf_program__set_autoattach(skeleton->progs.kscope_exit, false);
	ret = bpf_load_skeleton(skeleton->skeleton, "the programs that follow threads", err);
	if (ret)
		return ret;
	ret = members_bpf__attach(skeleton);
	return ret ? bpf_refused(err, ret, "attach the programs that follow threads") : 0;
}

static int seed(struct members_bpf *skeleton, const struct target *target, struct error *err)
{
	__autovec thread_vec threads = {};

	if (target->on_exec && !target->loaded) {
		skeleton->bss->set.launched = target->pids.at[0];
		return 0;
	}
	vec_for_each(pid, &target->pids) {
		int ret = bpf_map_update_elem(bpf_map__fd(skeleton->maps.roots), pid, &(u8){ 1 },
					      BPF_ANY);

		if (ret)
			return bpf_refused(err, ret, "record the target's processes");
	}
	/* From here on the fork program adds each new thread, and the list has all the others. */
	target_list_threads(target, &threads);
	vec_for_each(thread, &threads)
		members_set(&skeleton->bss->set, thread->tid, true);
	return 0;
}

int bpf_members_get(struct machine *machine, const struct target *target,
		    struct bpf_members **result, struct error *err)
{
	__cleanup(bpf_members_putp) struct bpf_members *members = NULL;
	int ret = 0;

	if (!proc_in_initial_pid_namespace())
		return error_system(err, -EOPNOTSUPP,
				    "kscope is in a PID namespace, and BPF has the host's ids");
	members = machine->bpf_members ?: NEW(struct bpf_members);
	members->machine = machine;
	if (!members->nr_users++)
		ret = load(members, target, err) ?: seed(members->skeleton, target, err);
	if (!ret)
		*result = machine->bpf_members = TAKE(members);
	return ret;
}

int bpf_members_map(const struct bpf_members *members)
{
	return bpf_map__fd(members->skeleton->maps.bss);
}

int bpf_members_share(const struct bpf_members *members, struct bpf_map *map, struct error *err)
{
	int ret = bpf_map__reuse_fd(map, bpf_members_map(members));

	return ret ? bpf_refused(err, ret, "share the set of the target's threads") : 0;
}

/* The flag is set before sched_process_exit fires, and long before the thread is a zombie. */
static bool is_exiting(pid_t tid)
{
	s64 flags;

	return !proc_stat_field(tid, STAT_FLAGS_FIELD, &flags) || flags & PF_EXITING;
}

int bpf_members_watch_exits(struct bpf_members *members, struct error *err)
{
	struct members_bpf *skeleton = members->skeleton;
	struct member_set *set = &skeleton->bss->set;

	/* Attaching it again puts it behind the programs of the latest user. */
	bpf_link__destroy(skeleton->links.kscope_exit);
	skeleton->links.kscope_exit = bpf_program__attach(skeleton->progs.kscope_exit);
	if (!skeleton->links.kscope_exit)
		return bpf_refused(err, -errno, "attach the program that sees threads exit");

	/* Those that exited while it was not attached. */
	for (pid_t word = 0; word < MEMBERS_WORDS; word++)
		for (u64 bits = set->alive[word]; bits; bits &= bits - 1) {
			pid_t tid = word * 64 + __builtin_ctzll(bits);

			if (is_exiting(tid))
				members_set_alive(set, tid, false);
		}
	return 0;
}

bool bpf_members_any_alive(const struct bpf_members *members)
{
	const struct member_set *set = &members->skeleton->bss->set;

	/* In this order, since the launched thread is counted before it stops being awaited. */
	return __atomic_load_n(&set->launched, __ATOMIC_ACQUIRE) ||
	       __atomic_load_n(&set->nr_alive, __ATOMIC_ACQUIRE);
}

u64 bpf_members_misses(const struct bpf_members *members)
{
	return bpf_object_misses(members->skeleton->obj);
}
