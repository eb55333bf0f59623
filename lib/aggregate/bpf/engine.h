/* SPDX-License-Identifier: GPL-2.0-only */
/* Runs a plan in the kernel, with its target and filters compiled in. */
#pragma once

#include <kscope/plan.h>
#include "bpf/bpf_output.h"
#include "bpf/bpf_walk.h"

struct bpf_engine;

/*
 * Nothing is counted yet. On failure nothing is left behind, and @err says why BPF cannot serve.
 * @ring_bytes is the size of each ring that its messages will go to.
 */
int bpf_engine_open(const struct plan *plan, const struct target *target, struct machine *machine,
		    size_t ring_bytes, struct bpf_engine **result, struct error *err);
void bpf_engine_free(struct bpf_engine *engine);

/* Counting starts now or, for a launched command, at its exec. Neither can fail. */
void bpf_engine_enable(struct bpf_engine *engine);
void bpf_engine_disable(struct bpf_engine *engine);

/* Whether the programs send messages. Their output then needs an uplink. */
bool bpf_engine_sends(const struct bpf_engine *engine);
struct bpf_output bpf_engine_output(struct bpf_engine *engine);

/* How many stacks have come since the last swap. */
size_t bpf_engine_stacks(const struct bpf_engine *engine);
/* Whether those are so many that it should be collected before the interval ends. */
bool bpf_engine_is_filling(const struct bpf_engine *engine);
/* The next two take tens of milliseconds, in which copies of stacks could fill the rings. */
void bpf_engine_set_meanwhile(struct bpf_engine *engine, struct meanwhile meanwhile);
/* Ends an interval. Its messages have then all been sent, and must be received before its rows. */
int bpf_engine_swap(struct bpf_engine *engine, struct error *err);
/* Moves all that the interval counted into @table. */
int bpf_engine_collect(struct bpf_engine *engine, struct table *table, struct error *err);
/* After a pairing plan's last rows: tells of the starts that are pending. @time_ns is when it was disabled. */
int bpf_engine_stop(struct bpf_engine *engine, struct prof_dev *origin, u64 time_ns,
		    struct error *err);
/* During a sweep. */
void bpf_engine_hold_stacks(const struct bpf_engine *engine);
const struct tally *bpf_engine_tally(const struct bpf_engine *engine);

/* For a task target: whether any of its threads, followed ones included, is still alive. */
bool bpf_engine_has_tasks(struct bpf_engine *engine);

/* One line, without a newline: how each kind of event is attached, and the size of the maps. */
void bpf_engine_describe(const struct bpf_engine *engine, struct writer *out);
