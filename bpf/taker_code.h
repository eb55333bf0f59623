/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The stack taker's half in the kernel. It is compiled into programs (taker_maps.h) and into
 * routines (plan.bpf.c), each of which defines first:
 *
 *   TAKER(member)     of struct taker_constants
 *   TAKER_ARENA       a pointer, or NULL
 *   TAKER_SCRATCH     a per-CPU array of TAKER_LANES
 *   TAKER_STEP, TAKER_STEP_OF(name)  what defines a callback of bpf_loop(), and its address
 *
 * It takes the stack of the current task, in any kind of program:
 *
 *   scratch = taker_claim();
 *   token = taker_look(scratch, true);
 *   if (the token is new to the receiver)
 *           taker_send(ctx, scratch, map);
 *   taker_release(scratch);
 */
#pragma once

#include "taker_compat.h"
#include "taker_extent.h"

/* Which process it is, which of its programs, and how much code that has mapped. */
static __always_inline __u64 taker_space(const void *task)
{
	const void *leader = TAKER_FIELD(void *, task, task_group_leader);
	__u64 space = taker_mix(0, TAKER_FIELD(__u32, task, task_tgid));

	space = taker_mix(space, TAKER_FIELD(__u64, leader, task_start_time));
	space = taker_mix(space, TAKER_FIELD(__u64, task, task_self_exec_id));
	return taker_mix(space, TAKER_FIELD(__u64, TAKER_FIELD(void *, task, task_mm), mm_exec_vm));
}

static __always_inline void taker_examine(struct taker_call *call, bool repeats)
{
	struct taker_scratch *scratch = call->scratch;
	struct taker_message *message = &scratch->message;
	void *task = bpf_get_current_task_btf();
	const __u64 *registers = (const __u64 *)bpf_task_pt_regs(task);
	__u32 process = TAKER_FIELD(__u32, task, task_tgid) % TAKER_TASK_SLOTS, passes;

	scratch->registers = (__u64)registers;
	message->pc = registers[TAKER(pc)];
	message->sp = registers[TAKER(sp)];
	/* A kernel thread, one of io_uring, or a task that is exiting. */
	if (!message->pc || !TAKER_FIELD(__u64, TAKER_FIELD(void *, task, task_mm), mm_start_stack))
		return;
	message->process = process;
	message->space = taker_mix(taker_space(task), call->arena->processes[process].epoch);
	if (taker_recognise(call))
		return;

	bpf_probe_read_kernel(message->words, TAKER(nr_words) * sizeof(__u64),
			      (void *)TAKER_FRESH(scratch->registers));
	if ((taker_register(scratch, TAKER(mode)) & TAKER(compat_mask)) == TAKER(compat_value)) {
		taker_walk_compat(call);
		return;
	}

	message->kind = TAKER_COPIED;
	message->token = 0;
	passes = taker_choose(call, task) | (repeats ? TAKER_DIGEST : 0);
	if (passes & TAKER_DIGEST)
		taker_begin_digest(scratch, task);
	if (passes)
		taker_scan(call, 0, passes);
	if (!(passes & TAKER_DIGEST))
		return;
	taker_scan(call, 1, TAKER_DIGEST);
	/* It expires well before the entry that user space makes of the copy. */
	message->token = taker_mix(scratch->digest, call->arena->oldest / (TAKER_LOG_CELLS / 4)) |
			 1ULL << 63;
}

/*
 * With @repeats, returns a token. Equal tokens stand for the same stack under the same mappings; 0
 * is for none. A stack has many tokens at first, and a single one once user space has walked it.
 * A clock's samples seldom repeat, so without it only deep ones get entries or a digest.
 */
static __always_inline __u64 taker_look(struct taker_scratch *scratch, bool repeats)
{
	struct taker_call call = { .scratch = scratch, .arena = TAKER_ARENA };

	scratch->message.kind = TAKER_NONE;
	scratch->message.token = 0;
	if (call.arena && !call.arena->is_closed)
		taker_examine(&call, repeats);
	return TAKER_FRESH(scratch->message.token);
}

/*
 * Sends what taker_look() found to @map, an UPLINK_MAP() whose messages go to taker_receive(). The
 * thread's next sample gets that stack. Returns false if the ring is full.
 */
static __always_inline bool taker_send(void *ctx, struct taker_scratch *scratch, void *map)
{
	struct taker_call call = { scratch, TAKER_ARENA, ctx, map };
	struct taker_message *message = &scratch->message;
	__u64 token = TAKER_FRESH(message->token);

	if (call.arena && TAKER_FRESH(message->kind) == TAKER_COPIED) {
		if (!token || call.arena->sent[token % TAKER_SENT_SLOTS] != token)
			return taker_send_copy(&call);
		message->kind = TAKER_REPEATED;
	}
	if (TAKER_FRESH(message->kind) == TAKER_COMPAT && !taker_send_compat(&call))
		return false;
	return !uplink_send(ctx, map, message, __builtin_offsetof(struct taker_message, nr_pieces));
}

/* All the steps, for a hit that perf is about to sample. */
static __always_inline void taker_announce(void *ctx, void *map, bool repeats)
{
	struct taker_scratch *scratch = taker_claim();

	if (!scratch) {
		uplink_send(ctx, map, &(__u64){ TAKER_MISSED }, sizeof(__u64));
		return;
	}
	taker_look(scratch, repeats);
	taker_send(ctx, scratch, map);
	taker_release(scratch);
}
