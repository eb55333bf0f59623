// SPDX-License-Identifier: GPL-2.0-only
/* Creates and lists the maps of pending starts. */
#include "aggregate/bpf/starts.h"

#include <bpf/bpf.h>

#include "bpf/bpf_walk.h"

#define THREAD_SLOTS_BYTES (1024 * 1024)

static u32 count_slots(const struct plan_pairing *pairing, u32 slot_size, u32 nr_cpus)
{
	u32 count = 1;

	if (pairing->keys == PAIR_BY_VALUE)
		return 0;
	while (pairing->keys == PAIR_BY_CPU ?
		       count < nr_cpus :
		       2 * count <= MIN(pairing->max_starts, THREAD_SLOTS_BYTES / slot_size))
		count *= 2;
	return count;
}

int bpf_starts_open(struct bpf_starts *starts, const struct bpf_layout *layout, u32 nr_cpus)
{
	const struct plan_pairing *pairing = &layout->plan->pairing;
	/* This aligns the value to a page. */
	LIBBPF_OPTS(bpf_map_create_opts, aligned, .map_flags = BPF_F_MMAPABLE);

	starts->start_size = layout->start_size;
	starts->slot_size =
		roundup(offsetof(struct start_slot, start) + layout->start_size, CACHE_LINE_BYTES);
	starts->nr_slots = count_slots(pairing, starts->slot_size, nr_cpus);
	starts->hash =
		bpf_map_create(BPF_MAP_TYPE_HASH, "kscope_starts", sizeof(u64), layout->start_size,
			       pairing->keys == PAIR_BY_CPU ? 1 : pairing->max_starts, NULL);
	if (starts->hash < 0 || !starts->nr_slots)
		return MIN(starts->hash, 0);
	starts->slots = bpf_map_create(BPF_MAP_TYPE_ARRAY, "kscope_slots", sizeof(u32),
				       starts->nr_slots * starts->slot_size, 1, &aligned);
	return MIN(starts->slots, 0);
}

void bpf_starts_close(struct bpf_starts *starts)
{
	close_fd(&starts->hash);
	close_fd(&starts->slots);
}

int bpf_starts_walk(const struct bpf_starts *starts,
		    void (*visit)(void *arg, const u64 *key, const u64 *start), void *arg)
{
	__autofree u64 *slots = xcalloc(starts->nr_slots, starts->slot_size);
	int ret = starts->nr_slots ? bpf_map_lookup_elem(starts->slots, &(u32){ 0 }, slots) : 0;

	for (size_t i = 0; !ret && i < starts->nr_slots; i++) {
		const u64 *owner = slots + i * starts->slot_size / sizeof(u64), *start = owner + 1;

		if (*start)
			visit(arg, &(u64){ (s64)*owner >> 1 }, start);
	}
	return ret   ?:
		       bpf_map_walk(&(struct bpf_walk){ starts->hash, sizeof(u64),
							starts->start_size, false, visit, arg });
}
