/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the parts of the generator of pairing programs share.
 *
 *   pair_start.c  finds, takes and stores a key's start
 *   pair_hit.c    keeps a hit, so that an outlier can be printed
 *   pair_rule.c   the steps of each of an event's rules
 */
#pragma once

#include "aggregate/bpf/builder.h"

#define PAIR_AT(member) ((s16)offsetof(struct scratch, pair.member))

/* Points r0 at the key's struct kernel_start, if one is pending. */
void bpf_emit_find_start(struct bpf_builder *builder, bpf_label none);
/* Goes to @gone if another CPU took it first. */
void bpf_emit_take_start(struct bpf_builder *builder, bpf_label gone);
/* Makes the start at @base + @offset pending. @base is r10, or one of the `live` registers. */
void bpf_emit_store_start(struct bpf_builder *builder, u8 base, s16 offset);
/* Adds one to @counter in struct bpf_cache, unless the tag at @base + @offset is a mark's. Leaves r0 alone. */
void bpf_emit_unpaired(struct bpf_builder *builder, s16 counter, u8 base, s16 offset);
/* Drops the start of the task that is the raw tracepoint's first argument, and goes to `done`. */
int bpf_emit_thread_end(struct bpf_builder *builder, bool spares_marks);

/* Fills the struct kept_hit at REG_SCRATCH + @offset. */
int bpf_emit_keep_hit(struct bpf_builder *builder, unsigned int rule, s16 offset,
		      struct error *err);

/* Runs the filter and all the pairing rules of the event of rule @first, and goes to `done`. */
int bpf_emit_pairing(struct bpf_builder *builder, unsigned int first, struct error *err);
