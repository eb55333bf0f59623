/* SPDX-License-Identifier: GPL-2.0-only */
/* A sampled event takes one program. One that chooses among its samples hands on those that it keeps. */
#pragma once

/* Its descriptor goes into sampling.chain_map, and the capture puts the stack taker there. */
#define CHAIN_MAP(name)                                \
	struct {                                       \
		__uint(type, BPF_MAP_TYPE_PROG_ARRAY); \
		__uint(max_entries, 1);                \
		__type(key, __u32);                    \
		__type(value, __u32);                  \
	} name SEC(".maps")

/* What the program returns. */
static __always_inline int chain_keep_if(void *ctx, void *map, bool keeps)
{
	if (keeps)
		bpf_tail_call(ctx, map, 0);
	return keeps;
}
