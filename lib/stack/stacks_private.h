/* SPDX-License-Identifier: GPL-2.0-only */
/* The table of stacks, for the files of this folder. */
#pragma once

#include "stack/cuts.h"
#include "stack/frames.h"

#define MAX_STACKS (1 << 20)
#define MAX_TOTAL_DEPTH (1 << 25)
#define MAX_SHORTCOMINGS 1024

/* An id is the index of a slot and, above that, how often the slot has been freed. */
#define SLOT_BITS 21
#define SLOT_MASK ((1U << SLOT_BITS) - 1)

struct stack_slot {
	stack_id id;
	u32 start; /* in frame_ids */
	u16 len;   /* 0 while it is free, and for NO_STACK */
	bool held;
	u8 cut; /* enum cut_cause */
};

struct stacks {
	struct spaces *spaces;
	struct frames frames;
	u32 cut_frames[NR_CUT_CAUSES], full_frame;
	struct cuts cuts;

	VEC(u32) frame_ids; /* of every stack */
	VEC(struct stack_slot) slots;
	VEC(u32) free_slots;
	struct hash by_frames;
	struct hash cache;
	stack_id full_stack;
	u64 overflowed;

	/* What the last sweep left, and how many holds it had to look at. */
	size_t kept_stacks, kept_depth, kept_frames, kept_modules, nr_holds;
	u64 overflowed_before, swept_ns;
	VEC(u32 *) held_frames;
	string_vec shortcomings; /* of the frames that were freed, or that a recording holds */
	bool dropped_shortcomings;
};

static inline struct digest stack_key(const u32 *ids, size_t len)
{
	struct digest key = {};

	digest_bytes(&key, ids, len * sizeof(*ids));
	return key;
}

/* Any of @ids may be NO_FRAME, which counts as an overflow. */
stack_id stacks_intern_ids(struct stacks *stacks, const u32 *ids, size_t len);
/* Valid until a stack is added. */
const u32 *stacks_ids(struct stacks *stacks, stack_id stack, size_t *len);
