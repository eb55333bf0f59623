/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Every run and wait of a task target's threads, from bpf/waits.bpf.c. Unlike a plan, it knows what
 * a thread waits for and who woke it, and it unwinds each stack only once.
 */
#pragma once

#include "bpf/waits.h"
#include "event/sample.h"
#include "target/target.h"

struct bpf_waits;

/* Events that the caller opens on whole CPUs. The samples of the first two each hold a batch. */
enum waits_event { WAITS_BATCHES, WAITS_STACKS, WAITS_TICKS, NR_WAITS_EVENTS };

/*
 * @arguments has an enum waits_arguments for each system call. @frame_pointers says that user stacks
 * will be walked by those. Nothing is attached yet.
 */
int bpf_waits_open(struct machine *machine, const struct target *target,
		   const u8 arguments[WAITS_NR_CALLS], bool frame_pointers,
		   struct bpf_waits **result, struct error *err);
void bpf_waits_free(struct bpf_waits *waits);

/* Completes @sampling, of which the caller sets the frequency for ticks. */
void bpf_waits_sampling(struct bpf_waits *waits, enum waits_event event, struct sampling *sampling);

/* With batch->has_stack, @stack is what WAITS_SENT_STACK means after this batch. */
typedef void waits_batch_fn(void *arg, const struct waits_batch *batch, stack_id stack);

/* Gives @take an empty batch with the stack of each thread that is asleep. */
int bpf_waits_start(struct bpf_waits *waits, struct machine *machine, waits_batch_fn *take,
		    void *arg, struct error *err);
void bpf_waits_take(struct bpf_waits *waits, const struct sample *sample);
void bpf_waits_stop(struct bpf_waits *waits);
/* Once the rings are empty: gives what was not sent, and each thread's unfinished cycle. */
void bpf_waits_take_rest(struct bpf_waits *waits);

/* Threads that found no room. */
u64 bpf_waits_refused(const struct bpf_waits *waits);
/* How often the target's threads had to reclaim memory for a cgroup's limit. */
u64 bpf_waits_reclaims(const struct bpf_waits *waits);
/* Hits that the kernel kept from the programs. */
u64 bpf_waits_misses(const struct bpf_waits *waits);
