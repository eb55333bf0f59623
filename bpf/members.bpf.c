// SPDX-License-Identifier: GPL-2.0-only
/* Keeps the set of a target's threads as they are born, exec and exit. */
#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "members.h"

struct task_struct {
	int pid;
} __attribute__((preserve_access_index));

const volatile bool follow;

struct member_set set;

/* Processes whose every child joins, even the child of a thread that has not been listed yet. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, __u32);
	__type(value, __u8);
} roots SEC(".maps");

static bool is_member(__u32 tid)
{
	return members_test(set.joined, tid);
}

/*
 * This runs before the child does. It also wipes what an earlier holder of the id left.
 * sched_process_fork would miss the threads that the kernel makes for io_uring and vhost.
 */
SEC("tp_btf/task_newtask")
int BPF_PROG(kscope_fork, struct task_struct *child)
{
	__u64 parent = bpf_get_current_pid_tgid();
	__u32 process = parent >> 32, tid = child->pid;

	if (bpf_map_lookup_elem(&roots, &tid))
		bpf_map_delete_elem(&roots, &tid);
	members_set(&set, tid,
		    follow && (is_member(parent) || bpf_map_lookup_elem(&roots, &process)));
	return 0;
}

/*
 * begin_new_exec() renames the task right after it has switched on the perf events that have
 * enable_on_exec. sched_process_exec comes only after the program has been mapped.
 */
SEC("tp_btf/task_rename")
int BPF_PROG(kscope_launch, struct task_struct *task)
{
	__u32 tid = task->pid;

	if (tid && tid == set.launched) {
		members_set(&set, tid, true);
		set.launched = 0;
	}
	return 0;
}

/* A thread other than the leader takes over the leader's id when it execs. */
SEC("tp_btf/sched_process_exec")
int BPF_PROG(kscope_exec, struct task_struct *task, int old_tid)
{
	if (task->pid != old_tid) {
		members_set(&set, task->pid, is_member(old_tid));
		members_set(&set, old_tid, false);
	}
	return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(kscope_exit, struct task_struct *task)
{
	__u32 tid = task->pid;

	if (tid == set.launched)
		set.launched = 0;
	members_set_alive(&set, tid, false);
	return 0;
}

char LICENSE[] SEC("license") = "GPL";
