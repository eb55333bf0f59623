/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The stack taker: whole user stacks, for less than perf's copy costs.
 *
 * The kernel never unwinds. Its half (bpf/taker_code.h) only finds a short way to tell user space
 * what is in memory, and every walk is done here, under the mappings of that moment:
 *
 *   - A copy has the live bytes, from sp to the top of the stack, a page at a time.
 *   - A walk depends only on the words that it read. Those go into a log that both halves share, as
 *     the guards of an entry. If all hold at a later hit, only the entry's position is sent.
 *   - Until the entry is there, a digest of the stack's pointers spares sending a copy again.
 *   - A deep stack leaves a base: its words by address. If the ring is filling up, or the copies
 *     cost too much, a copy stops where those still hold.
 *
 * taker_receive() keeps each thread's latest stack, for the sample that follows it in the ring.
 */
#pragma once

#include <kscope/event.h>
#include "bpf/taker.h"

struct bpf_map;
struct taker;

/* Whether @event asks for user stacks that the taker may take. */
static inline bool taker_is_wanted(const struct event *event)
{
	return event->stack.user == UNWIND_DWARF && !event->stack.copied;
}

/*
 * The machine's one taker, which lasts as long as that does. It fails without the privileges for BPF,
 * and on a kernel where it is not safe; perf's copy is then the way.
 */
int taker_get(struct machine *machine, struct taker **result, struct error *err);
/* Takes NULL. */
void taker_free(struct taker *taker);

/* Whether reading user memory in an interrupt can freeze the kernel that uname describes so. */
bool taker_would_freeze(const char *release, const char *version);

/* Fills in the offsets, which stacks by frame pointers need too. */
int taker_find_fields(struct taker_constants *constants, struct error *err);
/* For programs that send to rings of @ring_bytes. */
struct taker_constants taker_constants(const struct taker *taker, size_t ring_bytes);
int taker_arena_map(const struct taker *taker);
int taker_scratch_map(const struct taker *taker);

/* For a skeleton with bpf/taker_maps.h, before it is loaded. @taker is NULL if it takes no stacks. */
#define TAKER_SHARE(shared, skeleton, ring_bytes, err)                                             \
	({                                                                                         \
		const struct taker *taker_ = (shared);                                             \
                                                                                                   \
		(skeleton)->rodata->taker_is_on = taker_;                                          \
		if (taker_)                                                                        \
			(skeleton)->rodata->taker_constants = taker_constants(taker_, ring_bytes); \
		taker_share(taker_, (skeleton)->maps.taker_arena, (skeleton)->maps.taker_scratch,  \
			    err);                                                                  \
	})
int taker_share(const struct taker *taker, struct bpf_map *arena, struct bpf_map *scratch,
		struct error *err);

/* The `receive` of a struct bpf_output, for what taker_send() sends. Its `arg` is the taker. */
void taker_receive(void *arg, struct sample *sample);
/* A ring of @cpu lost records, which may have held a later stack of any thread. Takes NULL. */
void taker_lose(struct taker *taker, int cpu);
/* @pid has new code. Takes NULL. */
void taker_forget(struct taker *taker, pid_t pid);

struct taken {
	u64 pc, sp;
	VEC(u64) addresses; /* as unwind() gives them; none if the task has no user stack */
	enum cut_cause cut;
	int cpu;
	bool used;    /* by a sample */
	u64 number;   /* of its message */
	u64 based_ns; /* when the thread last left a base */
};

/* The latest stack of a sample's thread, until the next message; NULL if it was lost. */
const struct taken *taker_latest(struct taker *taker, const struct sample *sample);
