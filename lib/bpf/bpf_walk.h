/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads a whole hash map, many entries to a system call. */
#pragma once

#include <kscope/base.h>

/* What has to go on during a long task. `run` may be NULL. */
struct meanwhile {
	void (*run)(void *arg);
	void *arg;
};

/* A visit to every entry of a hash map. The sizes are multiples of 8. */
struct bpf_walk {
	int map;
	u32 key_size, value_size;
	bool empties;
	void (*visit)(void *arg, const u64 *key, const u64 *value); /* may be NULL */
	void *arg;
	struct meanwhile meanwhile; /* after each batch */
};

int bpf_map_walk(const struct bpf_walk *walk);
