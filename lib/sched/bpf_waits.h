/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Every run and wait of a task target's threads, from bpf/waits.bpf.c. Unlike a plan, it knows what
 * a thread waits for and who woke it, and it unwinds each stack only once.
 */
#pragma once

#include <kscope/event.h>
#include "bpf/waits.h"

struct bpf_waits;

/*
 * @arguments has an enum waits_arguments for each system call. @frame_pointers says that user stacks
 * will be walked by those. Nothing is attached yet.
 */
int bpf_waits_open(struct machine *machine, const struct target *target,
		   const u8 arguments[WAITS_NR_CALLS], bool frame_pointers,
		   struct bpf_waits **result, struct error *err);
/* Takes NULL. */
void bpf_waits_free(struct bpf_waits *waits);

/* Completes @sampling, which has a frequency, as a clock for whole CPUs that skips other tasks. */
void bpf_waits_ticks(struct bpf_waits *waits, struct sampling *sampling);
/* The two maps that it sends batches to. */
int bpf_waits_map(const struct bpf_waits *waits, bool with_stacks);

/* With batch->has_stack, @stack is what WAITS_SENT_STACK means after this batch. */
typedef void waits_batch_fn(void *arg, const struct waits_batch *batch, stack_id stack);

/* Gives @take an empty batch with the stack of each thread that is asleep. */
int bpf_waits_start(struct bpf_waits *waits, waits_batch_fn *take, void *arg, struct error *err);
void bpf_waits_take(struct bpf_waits *waits, const struct sample *message);
void bpf_waits_stop(struct bpf_waits *waits);

struct waits_copy {
	struct waits_thread thread;
	bool steady; /* no program changed it while it was read */
};

typedef VEC(struct waits_copy) waits_copy_vec;

/* Appends what each thread has not sent, and its unfinished cycle. */
void bpf_waits_copy_threads(const struct bpf_waits *waits, waits_copy_vec *copies);

struct waits_counts {
	u64 refused;  /* threads that found no room */
	u64 reclaims; /* how often the target had to reclaim memory for a cgroup's limit */
	u64 misses;   /* hits that the kernel kept from the programs */
};

struct waits_counts bpf_waits_counts(const struct bpf_waits *waits);
/* Cycles that were lost to a full ring. */
u64 bpf_waits_dropped(const struct bpf_waits *waits);
