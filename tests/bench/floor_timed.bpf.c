// SPDX-License-Identifier: GPL-2.0-only
/* The least that can time one process's system calls into a histogram for each. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#define NR_THREADS 1024

const volatile __u32 target;

/* Threads whose ids collide would spoil each other's times, which a real tool cannot allow. */
struct start {
	__u64 time_ns;
	__u32 number;
} starts[NR_THREADS];

struct histogram {
	__u64 calls[64];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1024);
	__type(key, __u32);
	__type(value, struct histogram);
} counts SEC(".maps");

static __u32 floor_log2(__u64 value)
{
	__u32 result = 0;

#pragma unroll
	for (int bits = 32; bits; bits /= 2) {
		if (value >> bits) {
			value >>= bits;
			result += bits;
		}
	}
	return result;
}

SEC("raw_tp/sys_enter")
int enter(struct bpf_raw_tracepoint_args *context)
{
	__u64 ids = bpf_get_current_pid_tgid();

	if (ids >> 32 == target)
		starts[ids % NR_THREADS] = (struct start){ bpf_ktime_get_ns(), context->args[1] };
	return 0;
}

SEC("raw_tp/sys_exit")
int leave(struct bpf_raw_tracepoint_args *context)
{
	__u64 ids = bpf_get_current_pid_tgid();
	struct start *start = &starts[ids % NR_THREADS];
	struct histogram *histogram;

	if (ids >> 32 != target || !start->time_ns)
		return 0;
	histogram = bpf_map_lookup_elem(&counts, &start->number);
	if (histogram)
		histogram->calls[floor_log2(bpf_ktime_get_ns() - start->time_ns) % 64]++;
	start->time_ns = 0;
	return 0;
}

char LICENSE[] SEC("license") = "GPL";
