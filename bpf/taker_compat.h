/* SPDX-License-Identifier: GPL-2.0-only */
/* The stacks of 32-bit tasks. A part of taker_code.h. */
#pragma once

#include "taker_lane.h"

/* Their unwind tables are not read, so this follows frame pointers. `at` is the next. */
TAKER_STEP long taker_follow_compat(__u64 index, struct taker_call *call)
{
	struct taker_scratch *scratch = call->scratch;
	__u64 *word = &scratch->piece.words[index % (TAKER_PAGE_BYTES / sizeof(__u64))];

	if (scratch->at < scratch->to ||
	    (int)bpf_probe_read_user(word, sizeof(*word), (void *)scratch->at))
		return 1;
	scratch->to = scratch->at + sizeof(*word);
	scratch->at = (__u32)*word;
	*word >>= 32;
	scratch->piece.size += sizeof(*word);
	scratch->message.token = taker_mix(scratch->message.token, *word);
	return 0;
}

static __always_inline void taker_walk_compat(struct taker_call *call)
{
	struct taker_scratch *scratch = call->scratch;

	scratch->message.kind = TAKER_COMPAT;
	scratch->message.token = taker_mix(scratch->message.space, scratch->message.pc);
	scratch->piece.size = 0;
	scratch->at = (__u32)taker_register(scratch, TAKER(fp));
	scratch->to = scratch->message.sp;
	bpf_loop(TAKER_PAGE_BYTES / sizeof(__u64), TAKER_STEP_OF(taker_follow_compat), call, 0);
}

static __always_inline bool taker_send_compat(const struct taker_call *call)
{
	struct taker_piece *piece = &call->scratch->piece;
	__u64 size = TAKER_FRESH(piece->size);

	piece->kind = TAKER_PIECE;
	piece->number = 0;
	barrier_var(size);
	return size <= TAKER_PAGE_BYTES &&
	       !uplink_send(call->ctx, call->map, piece,
			    __builtin_offsetof(struct taker_piece, words) + size);
}
