/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Every run and wait of a task target's threads, from bpf/waits.bpf.c. Unlike a plan, it sends a
 * stack only once for all the waits in it, and can tell what a thread waits for and who woke it.
 */
#pragma once

#include <kscope/event.h>
#include "bpf/waits.h"
#include "sched/stack_keys.h"

struct bpf_waits;

struct bpf_waits_request {
	struct waits_settings settings; /* but for `kernel` and `user` */
	struct event *event;		/* says what stacks to take, and is told who takes them */
	bool wakeups;			/* a sleep is told from the wait for a CPU after it */
	/* With settings.causes, an enum waits_arguments for each of WAITS_NR_CALLS system calls. */
	const u8 *arguments;
	size_t ring_bytes; /* of those that the stacks go through */
};

/* Nothing is attached yet. */
int bpf_waits_open(struct machine *machine, const struct target *target,
		   const struct bpf_waits_request *request, struct bpf_waits **result,
		   struct error *err);
/* Takes NULL. */
void bpf_waits_free(struct bpf_waits *waits);
const struct bpf_waits_request *bpf_waits_asked(const struct bpf_waits *waits);

/* Makes @sampling, a clock for whole CPUs, skip other tasks. */
void bpf_waits_ticks(struct bpf_waits *waits, struct sampling *sampling);

/* What the programs send: a struct waits_batch, a struct waits_outlier, and so on. */
enum waits_output { WAITS_BATCHES, WAITS_OUTLIERS, WAITS_TAKEN, WAITS_STACKS, WAITS_WAKERS };

int bpf_waits_map(const struct bpf_waits *waits, enum waits_output output);
/* The `receive` for the last two, which are samples with a key. @arg is the waits. */
void bpf_waits_take_stack(void *arg, struct sample *message);
const struct stack_keys *bpf_waits_keys(const struct bpf_waits *waits);

/* Also reads the stack of each thread that is asleep. */
int bpf_waits_start(struct bpf_waits *waits, struct error *err);
void bpf_waits_stop(struct bpf_waits *waits);
void bpf_waits_hold_stacks(struct bpf_waits *waits);

struct waits_copy {
	struct waits_thread thread;
	bool steady; /* no program changed it while it was read */
};

typedef VEC(struct waits_copy) waits_copy_vec;

/* Appends what each thread has not sent, and its unfinished cycle. */
void bpf_waits_copy_threads(const struct bpf_waits *waits, waits_copy_vec *copies);

struct waits_counts {
	u64 refused;   /* threads that found no room */
	u64 reclaims;  /* how often the target had to reclaim memory for a cgroup's limit */
	u64 misses;    /* hits that the kernel kept from the programs */
	u64 stackless; /* hits whose stack found the ring full */
	u64 unshown;   /* outliers that did */
};

struct waits_counts bpf_waits_counts(const struct bpf_waits *waits);
/* Cycles that were lost to a full ring. */
u64 bpf_waits_dropped(const struct bpf_waits *waits);
