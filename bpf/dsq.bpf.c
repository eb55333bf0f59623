// SPDX-License-Identifier: GPL-2.0-only
/* Times each task from its insertion into a sched_ext dispatch queue until it runs. */
#include <linux/bpf.h>
#include <linux/errno.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "dsq.h"
#include "uplink.h"

struct task_struct {
	int pid;
} __attribute__((preserve_access_index));

struct insertion {
	__u64 queue, time_ns;
};

extern __s32 scx_bpf_dsq_nr_queued(__u64 queue) __ksym;

/* Tasks whose insertion or record found no room. */
__u64 dropped;

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 32768);
	__type(key, int);
	__type(value, struct insertion);
} waiting SEC(".maps");

UPLINK_MAP(records);

static int note(struct task_struct *task, __u64 queue)
{
	struct insertion insertion = { queue, bpf_ktime_get_ns() };
	int tid = task->pid;

	if (bpf_map_update_elem(&waiting, &tid, &insertion, BPF_ANY))
		__sync_fetch_and_add(&dropped, 1);
	return 0;
}

/* The loader names the two functions, which differ between kernels. */
SEC("fentry")
int BPF_PROG(kscope_insert, struct task_struct *task, __u64 queue)
{
	return note(task, queue);
}

SEC("fentry")
int BPF_PROG(kscope_vtime, struct task_struct *task, __u64 queue)
{
	return note(task, queue);
}

SEC("tp_btf/sched_switch")
int BPF_PROG(kscope_run, bool preempt, struct task_struct *prev, struct task_struct *next)
{
	int tid = next->pid, nr_queued;
	struct insertion *insertion = bpf_map_lookup_elem(&waiting, &tid);
	struct dsq_record record;

	if (!insertion)
		return 0;
	record.time_ns = bpf_ktime_get_ns();
	record.queue = insertion->queue;
	record.latency_ns = record.time_ns - insertion->time_ns;
	bpf_map_delete_elem(&waiting, &tid);

	nr_queued = scx_bpf_dsq_nr_queued(record.queue);
	if (nr_queued < 0)
		return 0;
	record.nr_queued = nr_queued;
	if (uplink_send(ctx, &records, &record, sizeof(record)) == -ENOSPC)
		__sync_fetch_and_add(&dropped, 1);
	return 0;
}

char LICENSE[] SEC("license") = "GPL";
