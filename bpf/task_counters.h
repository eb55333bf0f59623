/* SPDX-License-Identifier: GPL-2.0-only */
/* What the programs that read counters for a target and user space agree on. */
#pragma once

#include <linux/types.h>

#define TASK_COUNTERS_MAX 32

struct task_counters_setting {
	__u32 nr_columns;
	__s32 switch_column; /* the one that counts context switches, or -1 */
	__u32 by_thread;     /* the rows are threads, not CPUs */
	__u32 values_only;   /* the kernel does not tell programs for how long a counter ran */
};
