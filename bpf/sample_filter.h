/* SPDX-License-Identifier: GPL-2.0-only */
/* What user space asks of the sample filter. */
#pragma once

#include <linux/types.h>

#define SAMPLE_NR_PRIORITIES 140

/* A number that is negative rules nothing out. */
struct sample_conditions {
	__s32 irqs_disabled;
	__s32 need_resched;
	__s32 exclude_pid;
	__u32 pid_namespace; /* the inode of the one that exclude_pid is in; 0 for the initial one */
	__s32 nr_running_min, nr_running_max;
	__s32 policy;
	__u8 by_priority;
	__u8 priorities[SAMPLE_NR_PRIORITIES];
};
