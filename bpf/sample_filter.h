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
	__u8 pseudo_nmi; /* arm64 was booted to mask interrupts by their priority */
	__u8 by_priority;
	__u8 priorities[SAMPLE_NR_PRIORITIES];
};

#define ARM64_PSR_I 0x80

/*
 * Under pseudo-NMI the kernel leaves PSTATE.I clear, and lowers ICC_PMR_EL1 from 0xe0: to 0xc0, or
 * before Linux 6.11 to 0x60 or 0xa0. It saves no @pmr if the GIC cannot do that, so only these count.
 */
static inline int arm64_irqs_masked(__u64 pstate, __u64 pmr)
{
	return pstate & ARM64_PSR_I || pmr == 0xc0 || pmr == 0x60 || pmr == 0xa0;
}
