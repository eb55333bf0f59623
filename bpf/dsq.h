/* SPDX-License-Identifier: GPL-2.0-only */
/* What bpf/dsq.bpf.c sends when a task that waited in a sched_ext dispatch queue gets a CPU. */
#pragma once

#include <linux/types.h>

struct dsq_record {
	__u64 time_ns; /* CLOCK_MONOTONIC */
	__u64 queue;
	__u64 latency_ns;
	__u64 nr_queued;
};
