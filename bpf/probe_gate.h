/* SPDX-License-Identifier: GPL-2.0-only */
/* What the routines of bpf/probe_gate.bpf.c and their generator agree on. */
#pragma once

#include <linux/types.h>

#define GATE_NR_PRESERVED 4

/* What a hit at a breakpoint means. */
enum gate_step {
	GATE_ENTERS = 1,
	GATE_TURNS = 2, /* it jumps back to the entry, where the next hit is then no call */
	GATE_EXITS = 4,
	GATE_OWN = 8,	   /* the exit is the function's own return instruction */
	GATE_RESUMED = 16, /* the exit is in the caller, after the return */
};

/* A routine cannot read these from the context, whose offsets must be part of the instruction. */
struct gate_registers {
	__u64 sp, link, goroutine;
	__u64 preserved[GATE_NR_PRESERVED];
};

/* A call by its place on a stack, as in lib/probe/open_calls.h. */
struct gate_frame {
	struct gate_key {
		__u32 pid, program;
		__u64 goroutine, frame;
		__u64 is_turn;
	} key;
	struct gate_call {
		__u64 return_address;
		__u64 registers; /* a digest of the preserved ones */
	} call;
};

struct gate_counts {
	__u64 entered, returned, mismatched;
};

struct gate_constants {
	__s64 calls, counts; /* maps */
	__u64 program;	     /* its number among the event's */
	__u64 returns, has_loop_jumps, has_frames;
	__u64 goroutine, stack_end_offset;
	__u64 pushed_bytes; /* by a call */
};
