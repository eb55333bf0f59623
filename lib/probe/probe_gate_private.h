/* SPDX-License-Identifier: GPL-2.0-only */
/* What the two forms of a gate share. */
#pragma once

#include "bpf/probe_gate.h"
#include "probe/probe_gate.h"

/* Calls that have yet to return. */
#define GATE_MAX_CALLS 65536

struct probe_gate {
	const struct probe_sites *sites;
	struct gate_function function;
	bool has_loop_jumps, has_entries, has_frames;

	size_t hidden_offset; /* in a record */
	struct hash looped;   /* the frames whose next hit at an entry is no call */
	struct open_calls open;
	struct gate_counts counts;

	/* The last hit that passed. */
	u64 record[5];
	struct sample_chain chain;
	u64 user_registers[64];
	VEC(u64) addresses;

	/* The same state in BPF; the maps are -1 until a program needs them. */
	int calls_map, counts_map;
	unsigned int nr_programs;
};
