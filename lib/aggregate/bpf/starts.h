/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Pending starts in the kernel.
 *
 * They are in a hash map. But threads and CPUs start again and again under one small number, so for
 * them a table of slots comes first, which takes no helper, lock or atomic instruction. The first
 * key to want a slot owns it, a thread until it exits; any other key with that index uses the map.
 */
#pragma once

#include "aggregate/bpf/layout.h"

struct bpf_starts {
	int hash, slots;
	u32 start_size;
	u32 nr_slots, slot_size; /* a power of two, or 0; whole cache lines */
};

int bpf_starts_open(struct bpf_starts *starts, const struct bpf_layout *layout, u32 nr_cpus);
void bpf_starts_close(struct bpf_starts *starts);

/* Visits each that is pending, with its key and its `start_size` bytes. */
int bpf_starts_walk(const struct bpf_starts *starts,
		    void (*visit)(void *arg, const u64 *key, const u64 *start), void *arg);
