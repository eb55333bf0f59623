// SPDX-License-Identifier: GPL-2.0-only
/* Routines (routine.h) that do what lib/probe/probe_gate.c does, but keep one call for each place. */
#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

#include "probe_gate.h"
#include "routine.h"

#define ROUTINE_CONSTANTS struct gate_constants
#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL

/* Every program of the event sees the same hits, so the first counts for all. */
#define COUNT(member)                                                                            \
	do {                                                                                     \
		if (!NUMBER(program))                                                            \
			__sync_fetch_and_add(&((struct gate_counts *)MAP_VALUE(counts))->member, \
					     1);                                                 \
	} while (0)

static __always_inline void find_place(struct gate_frame *frame, const struct gate_registers *regs,
				       __u64 steps)
{
	/* The stack pointer that the call began with. */
	frame->key.frame = regs->sp - (steps & GATE_RESUMED ? NUMBER(pushed_bytes) : 0);
	if (NUMBER(pushed_bytes))
		bpf_probe_read_user(&frame->call.return_address, sizeof(__u64),
				    (void *)frame->key.frame);
	else
		frame->call.return_address = regs->link;
	if (NUMBER(goroutine)) {
		__u64 stack_end;

		bpf_probe_read_user(&stack_end, sizeof(stack_end),
				    (void *)regs->goroutine + NUMBER(stack_end_offset));
		frame->key.goroutine = regs->goroutine;
		frame->key.frame -= stack_end;
		return;
	}
#pragma unroll
	for (int i = 0; i < GATE_NR_PRESERVED; i++)
		frame->call.registers = (frame->call.registers + regs->preserved[i]) * GOLDEN_RATIO;
}

/* Returns @steps, without GATE_ENTERS if a loop has only come back to the entry. */
static __always_inline __u64 follow_turns(struct gate_frame *frame, __u64 steps)
{
	frame->key.is_turn = true;
	if (steps & GATE_ENTERS && !(int)bpf_map_delete_elem(MAP(calls), &frame->key))
		steps &= ~(__u64)GATE_ENTERS;
	if (steps & GATE_TURNS)
		bpf_map_update_elem(MAP(calls), &frame->key, &frame->call, BPF_ANY);
	frame->key.is_turn = false;
	return steps;
}

static __always_inline bool leave(struct gate_frame *frame, __u64 steps)
{
	const struct gate_call *call = bpf_map_lookup_elem(MAP(calls), &frame->key);
	__u64 registers;

	if (!call || call->return_address != frame->call.return_address)
		return steps & GATE_OWN;
	registers = call->registers;
	bpf_map_delete_elem(MAP(calls), &frame->key);
	if (!(steps & GATE_OWN) && registers != frame->call.registers) {
		COUNT(mismatched);
		return false;
	}
	COUNT(returned);
	return true;
}

/* For an event that passes every hit. @frame starts as zeroes, here and below. */
ROUTINE void locate_call(struct gate_frame *frame, const struct gate_registers *regs)
{
	find_place(frame, regs, 0);
}

/* Returns whether the hit is one of its event. */
ROUTINE __u64 pass_gate(struct gate_frame *frame, const struct gate_registers *regs, __u64 steps)
{
	frame->key.pid = bpf_get_current_pid_tgid() >> 32;
	frame->key.program = NUMBER(program);
	frame->key.frame = regs->sp;
	if (NUMBER(has_loop_jumps))
		steps = follow_turns(frame, steps);
	if (NUMBER(returns) || NUMBER(has_frames))
		find_place(frame, regs, steps);
	if (!NUMBER(returns))
		return steps & GATE_ENTERS;
	if (steps & GATE_ENTERS) {
		bpf_map_update_elem(MAP(calls), &frame->key, &frame->call, BPF_ANY);
		COUNT(entered);
	}
	return steps & GATE_EXITS && leave(frame, steps);
}

char LICENSE[] SEC("license") = "GPL";
