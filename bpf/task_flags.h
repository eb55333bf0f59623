/* SPDX-License-Identifier: GPL-2.0-only */
/* A task's states and flags, from the kernel's <linux/sched.h>. BTF has no macros. */
#pragma once

#include <linux/types.h>

#define TASK_INTERRUPTIBLE 0x1
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_STOPPED_OR_TRACED 0xc
#define TASK_DEAD 0x80
#define TASK_WAKING 0x200
#define TASK_NOLOAD 0x400
#define TASK_RTLOCK_WAIT 0x1000
#define TASK_FROZEN 0x8000
#define TASK_IDLE (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)

/* As sched_switch reports them. */
#define TASK_REPORT 0x7f
#define TASK_REPORT_DEAD 0x10
#define TASK_REPORT_IDLE 0x80
#define TASK_REPORT_MAX 0x100

#define PF_EXITING 0x4
#define PF_IO_WORKER 0x10
#define PF_KTHREAD 0x200000

/* As __trace_sched_switch_state(): the highest of the bits that are reported. */
static inline __u32 reported_state(int preempt, __u32 state, __u32 exit_state)
{
	if (preempt)
		return TASK_REPORT_MAX;
	if (state & (TASK_RTLOCK_WAIT | TASK_FROZEN))
		return TASK_UNINTERRUPTIBLE;
	if ((state & TASK_IDLE) == TASK_IDLE)
		return TASK_REPORT_IDLE;
	state = (state | exit_state) & TASK_REPORT;
	for (int shift = 1; shift <= 4; shift *= 2)
		state |= state >> shift;
	return state ^ state >> 1;
}
