/* SPDX-License-Identifier: GPL-2.0-only */
/* The scratch memory in which one stack is taken. A part of taker_code.h. */
#pragma once

#include "taker.h"
#include "uplink.h"

#define TAKER_FIELD(type, pointer, member) (*(type *)((char *)(pointer) + TAKER(member)))
#define TAKER_FRESH(place) (*(volatile typeof(place) *)&(place))

struct taker_call {
	struct taker_scratch *scratch;
	struct taker_arena *arena;
	void *ctx, *map;
};

/* NULL if no lane is free. */
static __always_inline struct taker_scratch *taker_claim(void)
{
	/* Unrolled, and with a wide key, for the reasons at claim_scratch(). */
#pragma unroll
	for (__u64 i = 0; i < TAKER_LANES; i++) {
		struct taker_scratch *scratch = bpf_map_lookup_elem(TAKER_SCRATCH, &(__u64){ i });

		if (!scratch)
			return NULL;
		if (!__sync_val_compare_and_swap(&scratch->busy, 0, 1)) {
			scratch->message.lane = scratch->piece.lane = i;
			return scratch;
		}
	}
	return NULL;
}

static __always_inline void taker_release(struct taker_scratch *scratch)
{
	barrier();
	scratch->busy = 0;
}

static __always_inline __u64 taker_register(const struct taker_scratch *scratch, __u64 index)
{
	barrier_var(index);
	return index < TAKER_MAX_REGISTERS ? scratch->message.words[index] : 0;
}
