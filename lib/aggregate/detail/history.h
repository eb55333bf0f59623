/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The recent samples and losses, in the order in which they came. They lie in a ring of blocks,
 * which grows only while its oldest block is still needed, and never beyond its cap.
 */
#pragma once

#include <kscope/detail.h>

#define HISTORY_BLOCK_BYTES (128 * 1024)

struct history;

struct history_entry {
	u32 bytes;
	int cpu;
	/* A loss spans time. So does a hit of an event that is listed twice, which is kept once. */
	u64 from_ns, to_ns;
	u64 ran_ns; /* the caller's, for a switch */
	bool is_loss;
	struct sample sample[];
};

/* The earliest time that is still needed. It is asked once for each block, and may only grow. */
typedef u64 history_needed_fn(void *arg);

struct history *history_new(size_t max_bytes, history_needed_fn *needed, void *arg);
void history_free(struct history *history);

/* @comm is the thread's name now. Returns the hit's entry, valid until the next addition. */
struct history_entry *history_add(struct history *history, const struct sample *sample,
				  const char *comm);
void history_add_loss(struct history *history, const struct loss *loss);

/* Entries that lasted until this time or less may be gone; 0 if none is. */
u64 history_dropped_ns(const struct history *history);

struct history_size history_size(const struct history *history);

/* Start with { history, from_ns }. Nothing may be added while it is in use. */
struct history_cursor {
	const struct history *history;
	u64 from_ns;
	size_t block, offset;
};

/* The next entry that lasted until from_ns or later, or NULL. */
const struct history_entry *history_next(struct history_cursor *cursor);
