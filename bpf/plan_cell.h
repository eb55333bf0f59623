/* SPDX-License-Identifier: GPL-2.0-only */
/* Routines that add a hit to the map that all CPUs share. lib/aggregate/bpf/layout.h shows a cell. */
#pragma once

/* An attempt fails only if another CPU raised the maximum meanwhile, and yet not far enough. */
#define RAISE_ATTEMPTS 32

/* floor(log2(@value)), or 0 for 0. More branches would multiply the verifier's paths. */
static __always_inline __u64 log2_of(__u64 value)
{
	__u64 log = 0;

	if (value > 0xff) {
#pragma unroll
		for (int bits = 32; bits >= 8; bits /= 2) {
			__s64 step = (__s64)((1ULL << bits) - 1 - value) >> 63;

			barrier_var(step);
			value >>= step & bits;
			log += step & bits;
		}
		value &= 0xff;
	}
	return log + ((const struct bpf_arena *)MAP_VALUE(arena))->log2[value];
}

/* As lib/aggregate/histogram.h defines it. */
ROUTINE __u64 bucket_of(__u64 magnitude)
{
	__u64 high = magnitude >> PLAN_SUB_BITS, shift;

	barrier_var(high);
	shift = log2_of(high);
	return (magnitude >> shift) + (shift << PLAN_SUB_BITS);
}

ROUTINE __u64 *find_cell(const __u64 *key, __u64 set)
{
	return bpf_map_lookup_elem(MAP_OF_SET(cells, set), key);
}

/* Returns NULL if that settled the hit, and otherwise the cell that it has yet to be added to. */
ROUTINE __u64 *insert_cell(const __u64 *key, __u64 set, __u64 *value, struct bpf_cache *cache)
{
	void *cells = MAP_OF_SET(cells, set);
	__u64 *cell;
	int ret;

	value[0] = 1;
	ret = map_update(cells, key, value, BPF_NOEXIST);
	if (ret == -E2BIG)
		count(&cache->overflowed);
	if (!ret || ret == -E2BIG)
		return NULL;
	/* Another CPU was first, or else this program interrupted the holder of the bucket's lock. */
	cell = bpf_map_lookup_elem(cells, key);
	if (!cell)
		count(&cache->missed);
	return cell;
}

static __always_inline void raise_to(__u64 *maximum, __u64 value)
{
#pragma nounroll
	for (__u64 i = 0; i < RAISE_ATTEMPTS; i++) {
		__u64 old = *(volatile __u64 *)maximum;

		if (old >= value)
			break;
		__sync_val_compare_and_swap(maximum, old, value);
	}
}

ROUTINE void raise_maxima(__u64 *maxima, __u64 highest, __u64 lowest)
{
	raise_to(&maxima[0], highest);
	raise_to(&maxima[1], lowest);
}
