/* SPDX-License-Identifier: GPL-2.0-only */
/* Runs a plan in user space, on samples. It is the reference for the BPF engine. */
#pragma once

#include <kscope/plan.h>

struct ring_engine;

struct ring_engine *ring_engine_new(const struct plan *plan, struct table *table);
void ring_engine_free(struct ring_engine *engine);

/*
 * Adds a sample that has passed its filter. For a countable plan, a sample with no record can
 * stand for many @hits. A sample of an event with no rule is ignored. Returns false if
 * its rules are pairing rules, and it neither began a wait nor formed a pair.
 */
bool ring_engine_add(struct ring_engine *engine, const struct sample *sample, u64 hits);

const struct tally *ring_engine_tally(const struct ring_engine *engine);

/* The rest is for a plan with pairs, and does nothing for another. All must come in time order. */

struct thread_test {
	bool (*test)(const void *arg, pid_t tid);
	const void *arg;
};

/* For a task target: how to tell its threads. */
void ring_engine_watch(struct ring_engine *engine, struct thread_test watched);
void ring_engine_lose(struct ring_engine *engine, const struct loss *loss);
void ring_engine_exit(struct ring_engine *engine, pid_t tid, u64 time_ns);
/* What is pending never ended. Its age runs to @time_ns, or to the last hit if that is later. */
void ring_engine_stop(struct ring_engine *engine, u64 time_ns);
const struct starts *ring_engine_starts(const struct ring_engine *engine);
