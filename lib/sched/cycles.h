/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Makes intervals of the cycles that bpf/waits.bpf.c sends, or still holds. A cycle may be given
 * more than once, and in more complete forms: each moment of a thread comes out only once.
 */
#pragma once

#include <kscope/intervals.h>
#include "bpf/waits.h"

struct cycles {
	struct hash threads;
	u64 offset_ns;	       /* from CLOCK_MONOTONIC to the samples' clock */
	u64 start_ns, stop_ns; /* on the latter; UINT64_MAX until the stop */
	interval_fn *emit;
	void *arg;
};

void cycles_init(struct cycles *cycles, interval_fn *emit, void *arg);
void cycles_free(struct cycles *cycles);

/* With batch->has_stack, @stack is what WAITS_SENT_STACK means after this batch. */
void cycles_add_batch(struct cycles *cycles, const struct waits_batch *batch, stack_id stack);
/*
 * Once every batch that was sent before it was read has been added: gives a thread's time up to
 * @until_ns. What was under way then comes once with END_PENDING, or after the stop with END_STOP.
 */
void cycles_add_unsent(struct cycles *cycles, const struct waits_thread *thread, u64 until_ns);
/* The end of the thread's last whole interval; or else the start. */
u64 cycles_given_until(const struct cycles *cycles, pid_t tid);
