/* SPDX-License-Identifier: GPL-2.0-only */
/* Checks the words that earlier walks have read. A part of taker_code.h. */
#pragma once

#include "taker_lane.h"

/* A read of user memory costs about the same for one word as for these. */
#define TAKER_WINDOW_BYTES 1024
/* A copy goes on past the last guard of a base that held, since that may be a stale one. */
#define TAKER_MARGIN_GUARDS 8
#define TAKER_MARGIN_BYTES (4 << 10)

static __always_inline const struct taker_cell *taker_cell(const struct taker_call *call,
							   __u64 position)
{
	return &call->arena->log[position % TAKER_LOG_CELLS];
}

/*
 * While guards are checked, the piece holds a window of `to` bytes from `at`. A new one begins at
 * @from, which is near @address and in its page. A page cannot be faulted in.
 */
static __always_inline bool taker_read(struct taker_scratch *scratch, __u64 address, __u64 from,
				       __u64 *word)
{
	__u64 size = TAKER_PAGE_BYTES - from % TAKER_PAGE_BYTES;

	if (address - scratch->at >= scratch->to) {
		size = size < TAKER_WINDOW_BYTES ? size : TAKER_WINDOW_BYTES;
		barrier_var(size);
		if (size > TAKER_WINDOW_BYTES ||
		    (int)bpf_probe_read_user(scratch->piece.words, size, (void *)from))
			return false;
		scratch->at = from;
		scratch->to = size;
	}
	*word = scratch->piece.words[(address - scratch->at) % TAKER_WINDOW_BYTES / sizeof(*word)];
	return true;
}

static __always_inline __u64 taker_saved_register(struct taker_scratch *scratch, __u64 index)
{
	bpf_probe_read_kernel(scratch->message.words, sizeof(__u64),
			      (__u64 *)scratch->registers + index);
	return scratch->message.words[0];
}

static __always_inline bool taker_enter(const struct taker_call *call, __u64 position, __u64 key)
{
	const struct taker_cell *head = taker_cell(call, position);

	call->scratch->entry = position;
	call->scratch->nr_guards = (__u32)head->value;
	return position >= TAKER_FRESH(call->arena->oldest) && head->place == key;
}

static __always_inline bool taker_find(const struct taker_call *call, __u64 key)
{
	return taker_enter(call, TAKER_FRESH(call->arena->index[key % TAKER_INDEX_SLOTS]), key);
}

/* The entries form a tree of decisions: a guard that fails leads on to one that begins alike. */
static __always_inline long taker_check_one(struct taker_call *call)
{
	struct taker_scratch *scratch = call->scratch;
	const struct taker_cell *guard = taker_cell(call, scratch->entry + 1 + scratch->guard);
	__s64 place = guard->place;
	__u64 address = scratch->message.sp + (place >> TAKER_PLACE_SHIFT), word;

	if (scratch->guard >= scratch->nr_guards) {
		scratch->message.kind = TAKER_KNOWN;
		return 1;
	}
	if (place & TAKER_IN_REGISTER)
		word = taker_saved_register(scratch, place >> TAKER_PLACE_SHIFT);
	else if (!taker_read(scratch, address, address, &word))
		return 1;
	if (place & TAKER_FROM_SP)
		word -= scratch->message.sp;
	if (word == guard->value) {
		scratch->guard++;
		return 0;
	}
	if (!taker_find(call, taker_next_key(scratch->entry, scratch->guard, word)))
		return 1;
	return 0;
}

/* Where returns are guarded against speculation, a call costs more than a check. */
TAKER_STEP long taker_check_guard(__u64 unused, struct taker_call *call)
{
#pragma unroll
	for (int i = 0; i < 4; i++)
		if (taker_check_one(call))
			return 1;
	return 0;
}

static __always_inline bool taker_recognise(struct taker_call *call)
{
	struct taker_scratch *scratch = call->scratch;

	if (!taker_find(call, taker_first_key(&scratch->message)))
		return false;
	scratch->guard = 0;
	scratch->to = 0;
	bpf_loop(2 * TAKER_MAX_GUARDS, TAKER_STEP_OF(taker_check_guard), call, 0);
	scratch->message.token = scratch->entry;
	/* User space may have written over it meanwhile. */
	return TAKER_FRESH(scratch->message.kind) == TAKER_KNOWN &&
	       scratch->entry >= TAKER_FRESH(call->arena->oldest);
}

TAKER_STEP long taker_check_base(__u64 unused, struct taker_call *call)
{
	struct taker_scratch *scratch = call->scratch;
	const struct taker_cell *guard = taker_cell(call, scratch->entry + 1 + scratch->guard);
	__u64 word;

	if (scratch->guard >= scratch->nr_guards || guard->place < scratch->message.sp ||
	    !taker_read(scratch, guard->place, guard->place & -(__u64)TAKER_WINDOW_BYTES, &word) ||
	    word != guard->value)
		return 1;
	scratch->guard++;
	return 0;
}

/*
 * Ends the copy where an earlier walk of this thread still finds its words. That proves nothing about
 * the words between them, so the new walk may be cut there; but the alternative is a shorter copy.
 */
static __always_inline void taker_use_base(struct taker_call *call)
{
	struct taker_scratch *scratch = call->scratch;
	struct taker_message *message = &scratch->message;
	__u64 position = call->arena->bases[TAKER_FRESH(message->thread) % TAKER_TASK_SLOTS];
	__u64 nr_held, nr_trusted, lowest, to;

	if (!taker_enter(call, position, message->top))
		return;
	scratch->guard = 0;
	scratch->to = 0;
	bpf_loop(TAKER_MAX_GUARDS, TAKER_STEP_OF(taker_check_base), call, 0);
	nr_held = TAKER_FRESH(scratch->guard);
	if (!nr_held)
		return;
	lowest = taker_cell(call, position + nr_held)->place;
	nr_trusted = nr_held > TAKER_MARGIN_GUARDS ? nr_held - TAKER_MARGIN_GUARDS : 1;
	to = taker_cell(call, position + nr_trusted)->place;
	if (to < lowest + TAKER_MARGIN_BYTES)
		to = lowest + TAKER_MARGIN_BYTES;
	if (to >= message->top)
		return;
	message->base = position;
	message->nr_held = nr_held;
	message->ranges[0].to = to;
	message->end = TAKER_AT_BASE;
}
