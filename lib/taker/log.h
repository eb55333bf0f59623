/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The entries that the taker's programs check. They lie in a circle, in memory that both share, so
 * writing one takes no system call. The kernel gives an entry up well before it is overwritten, so
 * that a message which names it can still be read.
 */
#pragma once

#include "bpf/taker.h"
#include "unwind/unwind.h"

struct taker_log {
	struct taker_arena *arena;
	u64 head; /* the next position */
};

/* @arena starts as zeroes. */
void taker_log_init(struct taker_log *log, struct taker_arena *arena);

/* Whether the entry at @position has yet to be overwritten. */
static inline bool taker_log_has(const struct taker_log *log, u64 position)
{
	return position && position < log->head && log->head - position <= TAKER_LOG_CELLS;
}

static inline const struct taker_cell *taker_log_guard(const struct taker_log *log, u64 position,
						       size_t index)
{
	return &log->arena->log[(position + 1 + index) % TAKER_LOG_CELLS];
}

size_t taker_log_len(const struct taker_log *log, u64 position);
enum cut_cause taker_log_cut(const struct taker_log *log, u64 position);

/* A walk from @sp that read @len words, at most TAKER_MAX_GUARDS, and ended for @cut. */
struct taker_walk {
	const struct unwind_word *words;
	size_t len;
	u64 sp;
	enum cut_cause cut;
};

/* Returns the position of a new entry, which the kernel will not find. */
u64 taker_log_add(struct taker_log *log, const struct taker_walk *walk);
/* Likewise for one that it finds by starting from @key. That may be there already. */
u64 taker_log_publish(struct taker_log *log, u64 key, const struct taker_walk *walk);
/* Makes the walk's words between sp and @top the base of the thread with the slot @thread. */
void taker_log_set_base(struct taker_log *log, u32 thread, u64 top, const struct taker_walk *walk);
/* Makes the kernel pass over all that it knows of the process with the id or slot @process. */
void taker_log_forget(struct taker_log *log, u32 process);
