// SPDX-License-Identifier: GPL-2.0-only
/* Keeps the set of a target's threads as they are born, exec and exit. */
#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "members.h"

const volatile bool follow;
/* In task_struct. For CO-RE or tp_btf, libbpf would parse the kernel's BTF, which takes 15 ms. */
const volatile __u32 pid_offset;

struct member_set set;

/* Processes whose every child joins, even the child of a thread that has not been listed yet. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, __u32);
	__type(value, __u8);
} roots SEC(".maps");

static __u32 tid_of(const void *task)
{
	__u32 tid;

	bpf_probe_read_kernel(&tid, sizeof(tid), task + pid_offset);
	return tid;
}

static bool is_member(__u32 tid)
{
	return members_test(set.joined, tid);
}

/*
 * This runs before the child does. It also wipes what an earlier holder of the id left.
 * sched_process_fork would miss the threads that the kernel makes for io_uring and vhost.
 */
SEC("raw_tp/task_newtask")
int BPF_PROG(kscope_fork, const void *child)
{
	__u64 parent = bpf_get_current_pid_tgid();
	__u32 process = parent >> 32, tid = tid_of(child);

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
SEC("raw_tp/task_rename")
int BPF_PROG(kscope_launch, const void *task)
{
	__u32 tid = tid_of(task);

	if (tid && tid == set.launched) {
		members_set(&set, tid, true);
		set.launched = 0;
	}
	return 0;
}

/* A thread other than the leader takes over the leader's id when it execs. */
SEC("raw_tp/sched_process_exec")
int BPF_PROG(kscope_exec, const void *task, __u32 old_tid)
{
	__u32 tid = tid_of(task);

	if (tid != old_tid) {
		members_set(&set, tid, is_member(old_tid));
		members_set(&set, old_tid, false);
	}
	return 0;
}

SEC("raw_tp/sched_process_exit")
int BPF_PROG(kscope_exit, const void *task)
{
	__u32 tid = tid_of(task);

	if (tid == set.launched)
		set.launched = 0;
	members_set_alive(&set, tid, false);
	return 0;
}

char LICENSE[] SEC("license") = "GPL";
