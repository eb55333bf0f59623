/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds where a stack ends, and how much of it to take. A part of taker_code.h. */
#pragma once

#include "taker_guards.h"
#include "taker_pages.h"

/* The kernel leaves at least 128 MB between the main stack and the mappings below it. */
#define TAKER_MAIN_STACK_BYTES (120 << 20)
#define TAKER_THREAD_STACK_BYTES (8 << 20)
/* Deep stacks are copied whole at one budget in so much time: 200 MB/s with the default ring. */
#define TAKER_BUDGET_NS 40000000ULL

/*
 * Go keeps the running goroutine in a register. That begins with the bounds of its stack, and a guard
 * which is just above the lower one, or else a small negative number that asks it to yield.
 */
static __always_inline __u64 taker_goroutine_top(struct taker_scratch *scratch)
{
	__u64 goroutine = taker_register(scratch, TAKER(goroutine)), sp = scratch->message.sp;
	__u64 *bounds = scratch->piece.words, size;

	if ((goroutine ^ sp) >> 36 ||
	    (int)bpf_probe_read_user(bounds, 3 * sizeof(*bounds), (void *)goroutine))
		return 0;
	size = bounds[1] - bounds[0];
	if (sp - bounds[0] >= size || size > 1 << 30)
		return 0;
	return bounds[2] - bounds[0] - 512 < 4096 || bounds[2] + 2048 < 1024 ? bounds[1] : 0;
}

/* glibc and musl put a thread's control block just above its stack. Go has none. */
static __always_inline __u64 taker_control_block(struct taker_scratch *scratch, const void *task)
{
	__u64 pointer = TAKER_FIELD(__u64, task, task_thread_pointer), *word = scratch->piece.words;

	if (!TAKER(has_self_pointer))
		return pointer;
	bpf_probe_read_user(word, sizeof(*word), (void *)pointer);
	return *word == pointer ? pointer : 0;
}

/* Returns whether the thread is on a stack that is not its own, and that may lead back to that. */
static __always_inline bool taker_find_top(struct taker_scratch *scratch, const void *task)
{
	struct taker_message *message = &scratch->message;
	__u64 main_top = TAKER_FIELD(__u64, TAKER_FIELD(void *, task, task_mm), mm_start_stack);
	__u64 signal_stack = TAKER_FIELD(__u64, task, task_sas_ss_sp);
	__u64 signal_bytes = TAKER_FIELD(__u64, task, task_sas_ss_size);

	message->thread = TAKER_FIELD(__u32, task, task_pid) % TAKER_TASK_SLOTS;
	message->top = scratch->own_top = main_top;
	if (message->sp - signal_stack < signal_bytes) {
		message->top = signal_stack + signal_bytes;
	} else {
		if (main_top - message->sp >= TAKER_MAIN_STACK_BYTES)
			message->top = taker_goroutine_top(scratch);
		if (TAKER_FRESH(message->top))
			return false;
	}

	scratch->control_block = taker_control_block(scratch, task);
	if (TAKER_FIELD(__u32, task, task_pid) == TAKER_FIELD(__u32, task, task_tgid))
		return true;
	scratch->own_top = scratch->control_block;
	if (TAKER_FRESH(message->top) || scratch->own_top - message->sp >= TAKER_THREAD_STACK_BYTES)
		return true;
	message->top = scratch->own_top;
	return false;
}

static __always_inline void taker_limit(struct taker_message *message, __u64 bytes,
					enum taker_end end)
{
	if (message->ranges[0].to - message->sp <= bytes)
		return;
	message->ranges[0].to = message->sp + bytes;
	message->end = end;
}

/* How much to take of a stack whose top is unknown. */
static __always_inline __u64 taker_reach(const struct taker_call *call)
{
	const struct taker_message *message = &call->scratch->message;
	__u32 process = TAKER_FRESH(message->process) % TAKER_TASK_SLOTS;
	__u64 thread_bytes = call->scratch->control_block - message->sp;

	if (call->arena->processes[process].reach_bytes)
		return call->arena->processes[process].reach_bytes;
	/* The child that a thread has forked goes on with that thread's stack. */
	return thread_bytes < TAKER_THREAD_STACK_BYTES ? thread_bytes : TAKER_FIRST_REACH;
}

static __always_inline bool taker_would_crowd(const struct taker_scratch *scratch, __u64 bytes)
{
	return (__s64)(bytes + TAKER(budget_bytes) / 4 * 3) > scratch->room_bytes;
}

/*
 * Shortens the copy of a deep stack that would crowd the ring, or is more than the target should pay
 * for: the time of a read is that of its pages, whether or not they are in memory. Until there is a
 * base, only a digest can keep a hot loop from filling the ring.
 */
static __always_inline void taker_spare(struct taker_call *call, const struct taker_cpu *cpu)
{
	struct taker_scratch *scratch = call->scratch;
	__u64 bytes = scratch->message.top - scratch->message.sp;

	if (bytes <= TAKER_DEEP_BYTES ||
	    (!taker_would_crowd(scratch, bytes) &&
	     cpu->paid_until_ns <= bpf_ktime_get_ns() + TAKER_BUDGET_NS))
		return;
	taker_use_base(call);
	if (!TAKER_FRESH(scratch->message.base) && taker_would_crowd(scratch, bytes))
		scratch->passes |= TAKER_DIGEST;
}

static __always_inline void taker_pay(struct taker_cpu *cpu, __u64 bytes)
{
	__u64 now_ns;

	if (bytes <= TAKER_DEEP_BYTES)
		return;
	now_ns = bpf_ktime_get_ns();
	if (cpu->paid_until_ns > now_ns + TAKER_BUDGET_NS)
		return;
	cpu->paid_until_ns = (cpu->paid_until_ns > now_ns ? cpu->paid_until_ns : now_ns) +
			     bytes * TAKER_BUDGET_NS / TAKER(budget_bytes);
}

/* Chooses what to send. Returns the passes that the first range needs, even if it will not repeat. */
static __always_inline __u32 taker_choose(struct taker_call *call, const void *task)
{
	struct taker_scratch *scratch = call->scratch;
	struct taker_message *message = &scratch->message;
	struct taker_cpu *cpu = &call->arena->cpus[bpf_get_smp_processor_id() % TAKER_CPU_SLOTS];

	scratch->room_bytes = TAKER(budget_bytes) - (cpu->sent_bytes - cpu->read_bytes);
	scratch->passes = taker_find_top(scratch, task) && scratch->room_bytes > 0 ? TAKER_SEEK : 0;
	message->base = message->nr_held = 0;
	message->ranges[0] = (struct taker_range){ message->sp, TAKER_FRESH(message->top) };
	message->ranges[1].from = message->ranges[1].to = TAKER_FRESH(scratch->own_top);
	message->end = TAKER_AT_TOP;
	if (TAKER_FRESH(scratch->passes))
		taker_seek_word(scratch, taker_register(scratch, TAKER(fp)));
	if (!TAKER_FRESH(message->top))
		taker_limit(message, taker_reach(call), TAKER_AT_REACH);
	else
		taker_spare(call, cpu);
	taker_limit(message, TAKER_MAX_BYTES, TAKER_AT_LIMIT);
	taker_limit(message, scratch->room_bytes > 0 ? scratch->room_bytes : 0, TAKER_BEHIND);
	taker_pay(cpu, message->ranges[0].to - message->sp);
	return TAKER_FRESH(scratch->passes);
}
