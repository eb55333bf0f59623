/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Makes intervals of the cycles that bpf/waits.bpf.c sends, or still holds. A cycle may be given
 * more than once, and in more complete forms: each moment of a thread comes out only once.
 */
#pragma once

#include <kscope/intervals.h>
#include "bpf/waits.h"
#include "sched/stack_keys.h"

struct cycles {
	struct hash threads;
	u64 offset_ns;	       /* from CLOCK_MONOTONIC to the samples' clock */
	u64 start_ns, stop_ns; /* on the latter; UINT64_MAX until the stop */
	const struct stack_keys *keys;
	bool no_wakeups; /* so a sleep and the wait after it are one THREAD_OFF_CPU */
	bool in_parts;	 /* what is under way comes each time, and not only once */
	interval_fn *emit;
	void *arg;
};

void cycles_init(struct cycles *cycles, const struct stack_keys *keys, interval_fn *emit,
		 void *arg);
void cycles_free(struct cycles *cycles);

void cycles_add_batch(struct cycles *cycles, const struct waits_batch *batch);
/*
 * Once every batch that was sent before it was read has been added: gives a thread's time up to
 * @until_ns. What was under way then comes with END_PENDING, or after the stop with END_STOP.
 */
void cycles_add_unsent(struct cycles *cycles, const struct waits_thread *thread, u64 until_ns);
/* The end of the thread's last whole interval; or else the start. */
u64 cycles_given_until(const struct cycles *cycles, pid_t tid);
