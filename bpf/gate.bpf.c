// SPDX-License-Identifier: GPL-2.0-only
/* Lets through the hits of a target's threads. For every other task, the test is all that runs. */
#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "gate.h"
#include "members_map.h"
#include "task_flags.h"
#include "uplink.h"

struct thread_info {
	__u32 cpu;
} __attribute__((preserve_access_index));

struct task_struct {
	struct thread_info thread_info;
	int prio, pid, tgid, exit_state;
	char comm[16];
} __attribute__((preserve_access_index));

const volatile struct gate_setting setting;

/* By the cookie that a program was attached with. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct gate_rule);
} rules SEC(".maps");

UPLINK_MAP(outputs);

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, GATE_RECORD_BYTES);
} scratch SEC(".maps");

SEC("perf_event")
int kscope_gate_sample(void *context)
{
	return in_target(bpf_get_current_pid_tgid());
}

SEC("kprobe")
int kscope_gate_kprobe(void *context)
{
	return in_target(bpf_get_current_pid_tgid());
}

static __always_inline __u32 field_at(void *record, __u16 offset)
{
	__u32 value = 0;

	bpf_probe_read_kernel(&value, sizeof(value), record + offset);
	return value;
}

static __always_inline __u32 record_size(const struct gate_rule *rule, void *record)
{
	__u32 size = rule->fixed_bytes;

	for (int i = 0; i < GATE_MAX_DYNAMIC && rule->dynamic[i]; i++) {
		__u32 place = field_at(record, rule->dynamic[i]);
		__u32 end = (place & 0xffff) + (place >> 16);

		size = end > size ? end : size;
	}
	return size;
}

/* Returning 0 would hide the hit from every other user of perf, so it passes on a copy. */
SEC("tracepoint")
int kscope_gate_tracepoint(void *record)
{
	__u32 tid = bpf_get_current_pid_tgid(), index = bpf_get_attach_cookie(record);
	bool own = in_target(tid);

	for (int i = 0; i < GATE_MAX_LISTINGS && index; i++) {
		const struct gate_rule *rule = bpf_map_lookup_elem(&rules, &index);
		struct gate_header *copy;
		__u64 size;

		if (!rule)
			break;
		index = rule->next;
		if ((rule->only_about || !own) &&
		    !(rule->about && in_target(field_at(record, rule->about))))
			continue;
		copy = bpf_map_lookup_elem(&scratch, &(__u32){ 0 });
		size = record_size(rule, record);
		barrier_var(size);
		if (!copy || size > GATE_RECORD_BYTES)
			break;
		bpf_probe_read_kernel(copy, size, record);
		*copy = (struct gate_header){ .type = rule->type, .pid = tid };
		uplink_send_to(record, &outputs, rule->output, copy, size);
	}
	return 1;
}

/* On a raw tracepoint no record is built for others, and no hit is skipped for nesting. */
static __always_inline void pass_on_raw(void *context, enum gate_hook hook,
					struct gate_header *record, __u64 size, bool own,
					bool about)
{
	for (int i = 0; i < GATE_MAX_RAW && setting.raw[i].type; i++) {
		const volatile struct gate_rule *rule = &setting.raw[i];

		record->type = rule->type;
		if (rule->hook == hook && ((own && !rule->only_about) || (about && rule->about)))
			uplink_send_to(context, &outputs, rule->output, record, size);
	}
}

static __always_inline int gate_wakeup(void *context, struct task_struct *woken,
				       enum gate_hook hook)
{
	__u32 tid = bpf_get_current_pid_tgid();
	bool own = in_target(tid), about = in_target(woken->pid);
	struct gate_wakeup record;

	if (!own && !about)
		return 0;
	record = (struct gate_wakeup){
		.common.pid = tid,
		.pid = woken->pid,
		.prio = woken->prio,
		.target_cpu = woken->thread_info.cpu,
	};
	bpf_probe_read_kernel(record.comm, sizeof(record.comm), woken->comm);
	pass_on_raw(context, hook, &record.common, sizeof(record), own, about);
	return 0;
}

SEC("tp_btf/sched_waking")
int BPF_PROG(kscope_gate_waking, struct task_struct *woken)
{
	return gate_wakeup(ctx, woken, GATE_WAKING);
}

SEC("tp_btf/sched_wakeup")
int BPF_PROG(kscope_gate_wakeup, struct task_struct *woken)
{
	return gate_wakeup(ctx, woken, GATE_WAKEUP);
}

SEC("tp_btf/sched_wakeup_new")
int BPF_PROG(kscope_gate_wakeup_new, struct task_struct *woken)
{
	return gate_wakeup(ctx, woken, GATE_WAKEUP_NEW);
}

/* In the order of perf's own samples and records of a switch. */
SEC("tp_btf/sched_switch")
int BPF_PROG(kscope_gate_switch, bool preempt, struct task_struct *prev, struct task_struct *next,
	     unsigned int prev_state)
{
	bool leaves = in_target(prev->pid), enters = in_target(next->pid);
	struct gate_sched_switch record;

	if (!leaves && !enters)
		return 0;
	if (setting.raw[0].type) {
		record = (struct gate_sched_switch){
			.common.pid = prev->pid,
			.prev_pid = prev->pid,
			.prev_prio = prev->prio,
			.prev_state = reported_state(preempt, prev_state, prev->exit_state),
			.next_pid = next->pid,
			.next_prio = next->prio,
		};
		bpf_probe_read_kernel(record.prev_comm, sizeof(record.prev_comm), prev->comm);
		bpf_probe_read_kernel(record.next_comm, sizeof(record.next_comm), next->comm);
		pass_on_raw(ctx, GATE_SWITCH, &record.common, sizeof(record), leaves, enters);
	}
	if (setting.switches < 0)
		return 0;
	if (leaves) {
		struct gate_switch out = { prev->tgid, prev->pid, true };

		if (setting.switch_stacks >= 0)
			uplink_send_to(ctx, &outputs, setting.switch_stacks, &out, 0);
		uplink_send_to(ctx, &outputs, setting.switches, &out, sizeof(out));
	}
	if (enters) {
		struct gate_switch in = { next->tgid, next->pid, false };

		uplink_send_to(ctx, &outputs, setting.switches, &in, sizeof(in));
	}
	return 0;
}

char LICENSE[] SEC("license") = "GPL";
