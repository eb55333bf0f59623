// SPDX-License-Identifier: GPL-2.0-only
/* Reads a CPU's counters as a target's thread enters and leaves it, and adds up the difference. */
#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "members_map.h"
#include "task_counters.h"

struct task_struct {
	int pid;
} __attribute__((preserve_access_index));

/* Only the first nr_columns exist in `rows`. */
struct row {
	struct bpf_perf_event_value columns[TASK_COUNTERS_MAX];
};

struct run {
	__u32 tid; /* 0 unless it is the target's */
	struct row start;
};

const volatile struct task_counters_setting setting;
static const struct row empty_row;
__u64 nr_dropped;

/* By CPU, and then by column. */
struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__type(key, __u32);
	__type(value, __u32);
} counters SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct run);
} runs SEC(".maps");

/* Totals since the start. Only one CPU at a time adds to a row. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct row));
} rows SEC(".maps");

static __always_inline struct row *find_row(__u32 key)
{
	struct row *row = bpf_map_lookup_elem(&rows, &key);

	if (row)
		return row;
	if (bpf_map_update_elem(&rows, &key, &empty_row, BPF_NOEXIST))
		__sync_fetch_and_add(&nr_dropped, 1);
	return bpf_map_lookup_elem(&rows, &key);
}

static __always_inline bool read_counter(__u32 index, struct bpf_perf_event_value *now)
{
	if (!setting.values_only)
		return !bpf_perf_event_read_value(&counters, index, now, sizeof(*now));
	now->counter = bpf_perf_event_read(&counters, index);
	now->enabled = now->running = bpf_ktime_get_ns();
	return (__s64)now->counter >= 0;
}

/* With a NULL @row, the run that has ended was another task's. */
static __always_inline void read_counters(struct run *run, struct row *row, __u32 cpu,
					  bool switched)
{
	for (__u32 i = 0; i < TASK_COUNTERS_MAX && i < setting.nr_columns; i++) {
		struct bpf_perf_event_value now, *start = &run->start.columns[i];

		if (!read_counter(cpu * setting.nr_columns + i, &now))
			continue;
		if (row) {
			/* The kernel counts a switch only after this, when it would be the next task's. */
			row->columns[i].counter += (__s32)i == setting.switch_column ?
							   switched :
							   now.counter - start->counter;
			row->columns[i].enabled += now.enabled - start->enabled;
			row->columns[i].running += now.running - start->running;
		}
		*start = now;
	}
}

static __always_inline int begin_run(__u32 tid, bool switched)
{
	struct run *run = bpf_map_lookup_elem(&runs, &(__u32){ 0 });
	__u32 cpu = bpf_get_smp_processor_id();
	struct row *row;

	if (!run)
		return 0;
	row = run->tid ? find_row(setting.by_thread ? run->tid : cpu) : NULL;
	run->tid = in_target(tid) ? tid : 0;
	if (row)
		read_counters(run, row, cpu, switched);
	else if (run->tid)
		read_counters(run, NULL, cpu, switched);
	return 0;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(kscope_count_switch, bool preempt, struct task_struct *prev, struct task_struct *next)
{
	return begin_run(next->pid, true);
}

/* User space runs this on each CPU, so that a run under way is counted up to now. */
SEC("raw_tp")
int kscope_count_now(void *context)
{
	return begin_run(bpf_get_current_pid_tgid(), false);
}

char LICENSE[] SEC("license") = "GPL";
