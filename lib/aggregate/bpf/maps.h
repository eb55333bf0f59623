/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The maps that the programs count into. There are two sets: programs fill one while the other is
 * read.
 *
 * A set has one hash map of cells for all CPUs, so that its size does not grow with theirs. In
 * front of it each CPU has a small cache, where a hit needs neither a helper nor an atomic
 * instruction. A slot there is a cell's key and its numbers; the first cell to claim it keeps it
 * until the set is read.
 */
#pragma once

#include "aggregate/bpf/rows.h"
#include "aggregate/bpf/starts.h"
#include "bpf/bpf_walk.h"

struct bpf_maps {
	struct bpf_layout layout;
	int cells[BPF_NR_SETS];
	int arena_fd, barrier;
	/* For messages: the digests of the stacks that were sent, scratch buffers, and each CPU's ring. */
	int sent[BPF_NR_SETS];
	int scratch, rings;
	struct bpf_starts starts;

	struct bpf_arena *arena;
	size_t arena_size;
	u32 nr_cpus, cache_size, slot_size, slot_bits;

	struct meanwhile meanwhile; /* during a swap and a collection */
	int wait_result;
	unsigned int set; /* the one being filled, or to be */
	bool dirty;	  /* it may hold something */
	bool swapped;	  /* so may the other */
};

int bpf_maps_open(const struct plan *plan, struct bpf_maps **result, struct error *err);
void bpf_maps_free(struct bpf_maps *maps);

/* Needed before the next two. It makes the caches resident, so it is best left until late. */
int bpf_maps_map_arena(struct bpf_maps *maps, struct error *err);

void bpf_maps_enable(struct bpf_maps *maps, bool enable);

/* Swaps the sets, and waits until no program uses the one that was being filled. */
int bpf_maps_swap(struct bpf_maps *maps, struct error *err);
/* Empties that set into rows. */
int bpf_maps_collect(struct bpf_maps *maps, const struct bpf_rows *into, struct error *err);
