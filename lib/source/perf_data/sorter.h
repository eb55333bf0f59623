/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Puts records in time order without copying them. They stay in the chunk that they were read into.
 * perf writes one ring after another, so they come in sorted runs, and a heap merges those.
 */
#pragma once

#include <kscope/base.h>

/* Several times the largest record. */
#define CHUNK_BYTES (256 * 1024)
/* For a record that has no time of its own. It goes just before the next one that has. */
#define TIME_OF_NEXT UINT64_MAX

struct queued {
	u64 time_ns;
	u32 offset; /* in its chunk */
	u32 tag;
};

struct chunk {
	unsigned int users;
	size_t len;
	VEC(struct queued) queued;
	struct chunk *next_spare;
	_Alignas(u64) char bytes[CHUNK_BYTES];
};

struct run {
	u64 time_ns; /* of its first */
	u64 number;
	struct chunk *chunk;
	u32 first, end;
};

/* Starts as zeroes. */
struct sorter {
	VEC(struct run) heap;
	struct run growing; /* if it has a chunk */
	u64 nr_runs, last_ns;
	struct chunk *spare;
	struct chunk *lent; /* it holds the record that was taken last */
	size_t chunk_bytes; /* of those in use */
};

void sorter_free(struct sorter *sorter);

/* An empty one, with one user. */
struct chunk *sorter_get_chunk(struct sorter *sorter);
/* @chunk may be NULL. */
void sorter_put_chunk(struct sorter *sorter, struct chunk *chunk);

void sorter_add(struct sorter *sorter, struct chunk *chunk, struct queued queued);
/*
 * The oldest record, unless that is after @until_ns; else NULL. Equal times keep their order. It
 * lasts until the next call.
 */
char *sorter_take(struct sorter *sorter, u64 until_ns, struct queued *queued);

static inline size_t sorter_bytes(const struct sorter *sorter)
{
	return sorter->chunk_bytes + sorter->heap.len * sizeof(struct run);
}
