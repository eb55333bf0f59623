/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Routines for pending starts (lib/aggregate/bpf/starts.h) and outliers.
 *
 * A slot is written in place: its thread or CPU has one hit at a time. Any key in the hash map may
 * be in use on two CPUs at once, so there a start is only added, swapped or deleted whole, and the
 * helper's result says who won.
 */
#pragma once

/* A mark is no wait, so nothing is lost with it. */
static __always_inline void count_unpaired(__u64 *counter, __s64 tag)
{
	if (tag >= 0)
		count(counter);
}

static __always_inline struct start_slot *slot_of(__u64 key)
{
	return MAP_VALUE(slots) + (key & (NUMBER(nr_slots) - 1)) * NUMBER(slot_size);
}

static __always_inline void store_in_hash(const __u64 *key, const struct kernel_start *start,
					  struct bpf_cache *cache)
{
	int ret = map_update(MAP(starts), key, start, BPF_NOEXIST);

	if (!ret)
		return;
	if (ret != -E2BIG) {
		const struct kernel_start *old = bpf_map_lookup_elem(MAP(starts), key);
		__s64 old_tag = old ? old->tag : 0;

		if (old && !map_update(MAP(starts), key, start, BPF_EXIST)) {
			count_unpaired(&cache->replaced, old_tag);
			return;
		}
		ret = map_update(MAP(starts), key, start, BPF_NOEXIST);
	}
	if (ret == -E2BIG)
		count_unpaired(&cache->refused, start->tag);
	/* Yet another CPU has stored one since, and either of the two may be called the later. */
	else if (ret == -EEXIST)
		count_unpaired(&cache->replaced, start->tag);
	/* This program interrupted the holder of the bucket's lock. */
	else if (ret)
		count(&cache->missed);
}

/* For a key that owns no slot. Returns one that it has claimed, or else NULL, and @start is stored. */
ROUTINE struct start_slot *place_start(const __u64 *key, const struct kernel_start *start,
				       struct bpf_cache *cache)
{
	/* A slot would hide a start that is in the hash map. */
	if (NUMBER(nr_slots) && !slot_of(*key)->owner && !bpf_map_lookup_elem(MAP(starts), key)) {
		struct start_slot *slot = slot_of(*key);

		if (!__sync_val_compare_and_swap(&slot->owner, 0, start_slot_owner(*key)))
			return slot;
	}
	store_in_hash(key, start, cache);
	return NULL;
}

/* Drops the start of a thread that has exited, and frees its slot. */
ROUTINE void end_thread(__u64 tid, struct bpf_cache *cache, __u64 spares_marks)
{
	struct start_slot *slot = slot_of(tid);
	bool owned = NUMBER(nr_slots) && slot->owner == start_slot_owner(tid);
	const struct kernel_start *start =
		owned ? &slot->start : bpf_map_lookup_elem(MAP(starts), &(__u64){ tid });

	if (start && start->time_ns) {
		if (spares_marks && start->tag < 0)
			return;
		count_unpaired(&cache->exited, start->tag);
	}
	if (owned) {
		*(volatile __u64 *)&slot->start.time_ns = 0;
		*(volatile __u64 *)&slot->owner = 0;
	} else if (start) {
		bpf_map_delete_elem(MAP(starts), &(__u64){ tid });
	}
}

/* NULL if all of this CPU's are busy. */
ROUTINE struct scratch *take_scratch(void)
{
	return claim_scratch();
}

/* The message has both hits already, in @size bytes of `starts`. */
ROUTINE void send_outlier(void *ctx, struct scratch *scratch, __u64 key, __u64 size,
			  struct bpf_cache *cache)
{
	scratch->pair.key = key;
	scratch->pair.sent_ns = bpf_ktime_get_ns();
	if (send(ctx, scratch, MESSAGE_PAIR,
		 __builtin_offsetof(struct pair_message, starts) + size))
		count(&cache->unshown);
}
