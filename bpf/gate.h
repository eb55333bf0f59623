/* SPDX-License-Identifier: GPL-2.0-only */
/* What the gate's programs and user space agree on. */
#pragma once

#include <linux/types.h>

#define GATE_MAX_RAW 8
#define GATE_MAX_DYNAMIC 8
#define GATE_MAX_LISTINGS 16
/* The kernel's PERF_MAX_TRACE_SIZE. */
#define GATE_RECORD_BYTES 8192

enum gate_hook { GATE_WAKING, GATE_WAKEUP, GATE_WAKEUP_NEW, GATE_SWITCH };

/* How to pass on the hits of one tracepoint. */
struct gate_rule {
	__u32 output; /* its first slot in the map of outputs; there is one for each CPU */
	__u32 next;   /* the rule for another listing of the tracepoint, or 0 */
	__u16 type;   /* the tracepoint's id */
	__u16 fixed_bytes;
	__u16 about; /* the offset of the pid that a hit is about, or 0 */
	__u8 only_about;
	__u8 hook;			 /* for a raw tracepoint */
	__u16 dynamic[GATE_MAX_DYNAMIC]; /* the offsets of its __data_loc fields; 0 ends them */
};

struct gate_header {
	__u16 type;
	__u8 flags, preempt_count;
	__s32 pid;
};

/* The kernel's own records. */
struct gate_wakeup {
	struct gate_header common;
	char comm[16];
	__s32 pid, prio, target_cpu;
};

struct gate_sched_switch {
	struct gate_header common;
	char prev_comm[16];
	__s32 prev_pid, prev_prio;
	__s64 prev_state;
	char next_comm[16];
	__s32 next_pid, next_prio;
};

/* In place of PERF_RECORD_SWITCH. */
struct gate_switch {
	__u32 pid, tid;
	__u32 out;
};

struct gate_setting {
	struct gate_rule raw[GATE_MAX_RAW]; /* a type of 0 ends them */
	__s32 switches, switch_stacks;	    /* outputs, or -1 */
};
