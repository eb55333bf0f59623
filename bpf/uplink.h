/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * How a program sends to user space: through a PERF_COUNT_SW_BPF_OUTPUT event of the current CPU.
 * perf adds the time, the task and whatever stack that event asks for, and the message is merged by
 * time with all other records. lib/bpf/bpf_output.h is the other end.
 *
 * Both functions give 0, or -ENOSPC if the ring is full. The program counts what it could not send.
 */
#pragma once

/* Declares a map of such events. Unless the loader sizes it, it has a slot for each CPU. */
#define UPLINK_MAP(name)                                     \
	struct {                                             \
		__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY); \
		__type(key, __u32);                          \
		__type(value, __u32);                        \
	} name SEC(".maps")

static __always_inline int uplink_send(void *ctx, void *map, void *message, __u64 size)
{
	return bpf_perf_event_output(ctx, map, BPF_F_CURRENT_CPU, message, size);
}

/* For a map with several events on each CPU. @first_slot is that of CPU 0. */
static __always_inline int uplink_send_to(void *ctx, void *map, __u32 first_slot, void *message,
					  __u64 size)
{
	return bpf_perf_event_output(ctx, map, first_slot + bpf_get_smp_processor_id(), message,
				     size);
}
