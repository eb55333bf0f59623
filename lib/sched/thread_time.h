/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Turns a thread's ticks and switches into samples of all its time. Time off the CPU adds up,
 * however short each sleep, and every whole period of it is one sample.
 */
#pragma once

#include "base/hash.h"
#include "event/sample.h"
#include "export/profile.h"
#include "target/target.h"

/*
 * An off-CPU sample has the stack that went to sleep, if that is known. An on-CPU one has
 * NO_STACK if it stands for the time that threads ran between their last tick and their exit.
 */
typedef void thread_time_fn(void *arg, struct profile_sample *sample);

struct thread_times {
	struct hash by_tid;
	u64 period_ns;
	thread_time_fn *emit;
	void *arg;
	u64 unsampled_ns; /* of threads that exited between two ticks */
};

void thread_times_init(struct thread_times *times, u64 period_ns, thread_time_fn *emit, void *arg);
void thread_times_free(struct thread_times *times);

/* A thread that was there at @start_ns. If it is not seen running first, it was asleep. */
void thread_times_presume_asleep(struct thread_times *times, struct thread thread, u64 start_ns);

void thread_times_tick(struct thread_times *times, const struct sample *sample);
/* Any sample of an event with sampling.switches; a SAMPLE_HIT has the stack of the next switch out. */
void thread_times_switch(struct thread_times *times, const struct sample *sample);
/* Switches were lost, so that stretch is left out of every sleep. */
void thread_times_lose(struct thread_times *times, const struct loss *loss);
/* Emits the sleeps that are under way, up to @now_ns. */
void thread_times_flush(struct thread_times *times, u64 now_ns);
