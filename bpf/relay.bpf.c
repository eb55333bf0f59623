// SPDX-License-Identifier: GPL-2.0-only
/* Builds a uprobe's record as tracefs would, and writes it to a perf event of the current CPU. */
#include <linux/bpf.h>
#include <linux/errno.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "relay.h"
#include "taker_maps.h"
#include "uplink.h"

#define HEAD_BYTES 16
#define RECORD_BYTES 4096
/* A uprobe's program can be preempted, so one buffer for each CPU would not do. */
#define NR_BUFFERS 128

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct fetch_insn {
	unsigned long immediate;
};
struct probe_arg {
	struct fetch_insn *code;
};
struct trace_probe {
	struct probe_arg args[0];
};
struct trace_uprobe {
	unsigned long offset;
	struct trace_probe tp;
};
struct uprobe_dispatch_data {
	struct trace_uprobe *tu;
};
struct uprobe_task {
	unsigned long vaddr;
};
struct thread_struct {
	unsigned long fsbase;
};
struct task_struct {
	struct uprobe_task *utask;
	struct thread_struct thread;
};
#pragma clang attribute pop

struct buffer {
	__u64 busy;
	/* From the start of the record. Kept here, they are not followed by the verifier. */
	volatile __u32 field_at, string_at;
	__u32 common_type, common_pid;
	__u64 ip;
	char fields[2 * RECORD_BYTES]; /* the verifier cannot see that offset + size fits in half */
};

const volatile __u32 nr_cpus, nr_subjects, most_fields, pc_offset;

__u64 missed;

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct relay_site);
} sites SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, NR_BUFFERS);
	__type(key, __u32);
	__type(value, struct buffer);
} buffers SEC(".maps");

/* By event, subject and CPU. */
UPLINK_MAP(outputs);
UPLINK_MAP(stacks);

/*
 * All places are one definition in tracefs, where each has its number as its one argument. While a
 * probe runs, utask->vaddr leads to that; it is how the kernel's own fetching finds the place.
 */
static __always_inline const struct relay_site *current_site(void)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct uprobe_dispatch_data *dispatch = (void *)BPF_CORE_READ(task, utask, vaddr);
	struct trace_uprobe *probe = BPF_CORE_READ(dispatch, tu);
	struct probe_arg *argument = (void *)probe + bpf_core_field_offset(probe->tp.args);
	__u32 number = BPF_CORE_READ(argument, code, immediate);
	const struct relay_site *site = bpf_map_lookup_elem(&sites, &number);

	return site && site->file_offset == BPF_CORE_READ(probe, offset) ? site : NULL;
}

static __always_inline __u64 read_register(void *regs, int offset)
{
	__u64 value = 0;

	if (offset != RELAY_NO_REGISTER)
		bpf_probe_read_kernel(&value, sizeof(value), regs + offset);
	return value;
}

static __always_inline __u64 thread_pointer(void)
{
	struct task_struct *task = (void *)bpf_get_current_task();

	return bpf_core_field_exists(task->thread.fsbase) ? BPF_CORE_READ(task, thread.fsbase) : 0;
}

static __always_inline __u64 load(__u64 address, __u64 size, bool may_sleep)
{
	__u64 value = 0;

	size = (size - 1) % sizeof(value) + 1;
	if (may_sleep)
		bpf_copy_from_user(&value, size, (void *)address);
	else
		bpf_probe_read_user(&value, size, (void *)address);
	return value;
}

static __always_inline __u64 fetch_value(void *regs, const struct relay_fetch *fetch,
					 bool may_sleep)
{
	__u64 index = read_register(regs, fetch->index), value;
	__u32 size = fetch->value_size < 0 ? -fetch->value_size : fetch->value_size;
	__u32 spare_bits = (64 - 8 * size) % 64;

	if (fetch->index_kind != RELAY_INDEX_64)
		index = fetch->index_kind == RELAY_INDEX_S32 ? (__s64)(__s32)index : (__u32)index;
	value = fetch->constant + read_register(regs, fetch->base) + (index << fetch->shift % 64);
	if (fetch->thread_local)
		value += thread_pointer();
	for (int i = 0; i < RELAY_MAX_DEPTH && i < fetch->depth; i++)
		value = load(value + fetch->offsets[i], i == fetch->depth - 1 ? size : 8,
			     may_sleep);
	if (fetch->high_byte)
		value >>= 8;
	value <<= spare_bits;
	return fetch->value_size < 0 ? (__u64)((__s64)value >> spare_bits) : value >> spare_bits;
}

/* Only a program that may sleep can fault a page in, and only one that may not can use perf. */
SEC("uprobe.s")
int kscope_touch(void *regs)
{
	const struct relay_site *site = current_site();

	for (__u32 i = 0; site && i < most_fields && i < site->nr_fields; i++) {
		__u64 value = fetch_value(regs, &site->fields[i], true);

		if (!site->fields[i].field_size) {
			load(value, 1, true);
			load(value + RECORD_BYTES - 1, 1, true);
		}
	}
	return 0;
}

static __always_inline char *record_at(struct buffer *buffer, __u32 offset)
{
	return buffer->fields + (offset - HEAD_BYTES) % RECORD_BYTES;
}

/* Returns its __data_loc. As in tracefs, one that cannot be read has no length. */
static __always_inline __u32 put_string(struct buffer *buffer, __u64 address)
{
	__u32 at = buffer->string_at;
	long len = bpf_probe_read_user_str(record_at(buffer, at),
					   (RECORD_BYTES - at) % RECORD_BYTES, (void *)address);

	if (len < 0)
		len = 0;
	buffer->string_at = at + len;
	return len << 16 | at;
}

static __always_inline void put_field(struct buffer *buffer, __u64 value, __u64 size)
{
	if (!size) {
		value = put_string(buffer, value);
		size = sizeof(__u32);
	}
	bpf_probe_read_kernel(record_at(buffer, buffer->field_at), (size - 1) % sizeof(value) + 1,
			      &value);
	buffer->field_at += size;
}

static __always_inline struct buffer *claim_buffer(void)
{
	for (int i = 0; i < NR_BUFFERS; i++) {
		__u32 number = (bpf_get_smp_processor_id() + i) % NR_BUFFERS;
		struct buffer *buffer = bpf_map_lookup_elem(&buffers, &number);

		if (buffer && !__sync_lock_test_and_set(&buffer->busy, 1))
			return buffer;
	}
	return NULL;
}

/* Of the events of several cgroups, only that of the current task is running. */
static __always_inline void output(void *regs, __u32 event, struct buffer *buffer)
{
	int ret = -EOPNOTSUPP;

	for (__u32 subject = 0; ret == -EOPNOTSUPP && subject < nr_subjects; subject++)
		ret = uplink_send_to(regs, &outputs, (event * nr_subjects + subject) * nr_cpus,
				     &buffer->common_type,
				     (buffer->string_at - 1) % RECORD_BYTES + 1);
	if (ret == -EBUSY)
		__sync_fetch_and_add(&missed, 1);
}

SEC("uprobe")
int kscope_relay(void *regs)
{
	const struct relay_site *site = current_site();
	struct buffer *buffer = site ? claim_buffer() : NULL;

	if (!buffer) {
		__sync_fetch_and_add(&missed, 1);
		return 0;
	}
	buffer->common_pid = bpf_get_current_pid_tgid();
	buffer->ip = read_register(regs, pc_offset);
	buffer->field_at = HEAD_BYTES;
	buffer->string_at = site->fixed_bytes;
	for (__u32 i = 0; i < most_fields && i < site->nr_fields; i++)
		put_field(buffer, fetch_value(regs, &site->fields[i], false),
			  site->fields[i].field_size);
	if (taker_is_on && site->takes_stack)
		taker_announce(regs, &stacks, true);
	output(regs, site->event, buffer);
	__sync_lock_test_and_set(&buffer->busy, 0);
	return 0;
}

char LICENSE[] SEC("license") = "GPL";
