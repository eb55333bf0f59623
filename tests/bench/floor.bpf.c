// SPDX-License-Identifier: GPL-2.0-only
/* The least that can count one process's system calls by number. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

const volatile __u32 target;

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1024);
	__type(key, __u32);
	__type(value, __u64);
} counts SEC(".maps");

SEC("raw_tp/sys_enter")
int count(struct bpf_raw_tracepoint_args *context)
{
	__u32 number = context->args[1];
	__u64 *calls;

	if (bpf_get_current_pid_tgid() >> 32 != target)
		return 0;
	calls = bpf_map_lookup_elem(&counts, &number);
	if (calls)
		++*calls;
	return 0;
}

char LICENSE[] SEC("license") = "GPL";
