/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What a plan looks like in the kernel, where it is a hash map of cells.
 *
 * A cell holds what one rule has added to one row; for a distribution, to one bucket of it. A hit
 * thus touches one cell, so that it counts wholly or not at all, and a row pays nothing for the
 * events and buckets that it does not use.
 *
 *   key:    struct cell_id, then each part of the row's key, then any stack's digest
 *   value:  hits, sums, maxima, labels
 *
 * In place of a text that only user space can make, such as ksymbol(ip), a cell has the arguments.
 * All rules share one shape, so that they can share the code that updates it.
 */
#pragma once

#include <kscope/plan.h>
#include "bpf/plan.h"

struct cell_id {
	u16 rule; /* its index plus 1, so that an id is never zero */
	u16 cut;  /* whether a text key was too long */
	s32 bucket;
};

/* A distribution takes one sum, and two maxima: of its ranks, and of their complements. */
enum { CELL_HIGHEST, CELL_LOWEST, CELL_NR_MAXIMA };

/* A value's rank is its bits XOR this. Ranks compare as unsigned numbers, as the values do. */
static inline u64 cell_rank_mask(enum expr_kind kind)
{
	return kind == EXPR_SIGNED ? UINT64_C(1) << 63 : 0;
}

struct bpf_layout {
	const struct plan *plan;
	u32 key_size, value_size;
	struct plan_key keys[PLAN_MAX_KEYS];
	u32 digest_offset;
	/* In the value. The sums start right after the hits. */
	u32 maxima_offset, labels_offset;
	u32 max_cells;
	bool has_buckets, has_negatives; /* the second, in a distribution */
	u32 start_size; /* the most that a start needs of a struct kernel_start; 0 if the plan does not pair */
};

/* Until user space has walked a whole stack, that may have many digests, and so many cells. */
#define SPARE_STACK_CELLS 32768

bool plan_has_whole_stacks(const struct plan *plan);

int bpf_layout_init(struct bpf_layout *layout, const struct plan *plan, struct error *err);

/* How much of the event's record a struct kept_hit holds. */
u32 bpf_layout_record_size(const struct event *event);
/* How much of a struct kernel_start a hit of @event fills. */
u32 bpf_layout_hit_size(const struct bpf_layout *layout, const struct event *event);

/* Where in a cell's value @update, one of @rule's, keeps its count, sum or label. */
u32 bpf_layout_offset(const struct bpf_layout *layout, const struct plan_rule *rule,
		      const struct plan_update *update);
/* The room that the value of @expr needs. Text is padded with NULs, and has at least one. */
u32 bpf_layout_size(const struct expr *expr);

static inline enum plan_op bpf_layout_op(const struct bpf_layout *layout,
					 const struct plan_update *update)
{
	return layout->plan->values.at[update->value].op;
}
