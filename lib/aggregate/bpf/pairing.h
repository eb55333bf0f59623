/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the parts of the generator of pairing programs share.
 *
 *   bpf_pair_rule.c   the steps of each of an event's rules
 *   bpf_pair_start.c  finds, takes and stores a key's start
 *   bpf_pair_hit.c    keeps a hit, so that an outlier can be printed
 */
#pragma once

#include "aggregate/bpf/builder.h"

#define START_AT(member) ((s16)offsetof(struct kernel_start, member))
#define PAIR_AT(member) ((s16)offsetof(struct draft, pair.member))

/* Where on the stack the variable is. The key is also that of the hash map. */
static inline s16 pair_variable_at(const struct bpf_builder *builder, enum pair_variable variable)
{
	return builder->pair.variables + variable * sizeof(u64);
}

/* Points r0 at the key's struct kernel_start, if one is pending. */
void bpf_emit_find_start(struct bpf_builder *builder, bpf_label none);
/* Goes to @gone if another CPU took it first. With @for_good, the key also gives up its slot. */
void bpf_emit_take_start(struct bpf_builder *builder, bool for_good, bpf_label gone);
/* Makes the start at @base + @offset pending. @base survives calls. */
void bpf_emit_store_start(struct bpf_builder *builder, u8 base, s16 offset);
/* Counts the start whose tag is at @base + @offset, unless it is a mark. Leaves r0 alone. */
void bpf_emit_unpaired(struct bpf_builder *builder, enum unpaired why, u8 base, s16 offset);

/* Fills the struct kept_hit at REG_DRAFT + @offset. */
int bpf_emit_keep_hit(struct bpf_builder *builder, unsigned int rule, s16 offset,
		      struct error *err);
