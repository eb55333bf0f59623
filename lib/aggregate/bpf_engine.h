/* SPDX-License-Identifier: GPL-2.0-only */
/* Runs a plan in the kernel, with its target and filters compiled in. */
#pragma once

#include "aggregate/table.h"
#include "target/target.h"

struct bpf_engine;

/* Nothing is counted yet. On failure nothing is left behind, and @err says why BPF cannot serve. */
int bpf_engine_open(const struct plan *plan, const struct target *target, struct machine *machine,
		    struct bpf_engine **result, struct error *err);
void bpf_engine_free(struct bpf_engine *engine);

/* Counting starts now or, for a launched command, at its exec. Neither can fail. */
void bpf_engine_enable(struct bpf_engine *engine);
void bpf_engine_disable(struct bpf_engine *engine);

/* Moves all that was counted since the last call into @table. */
int bpf_engine_collect(struct bpf_engine *engine, struct table *table, struct error *err);
const struct tally *bpf_engine_tally(const struct bpf_engine *engine);

/* For a task target: whether any of its threads, followed ones included, is still alive. */
bool bpf_engine_has_tasks(struct bpf_engine *engine);

/* One line, without a newline: how each kind of event is attached, and the size of the maps. */
void bpf_engine_describe(const struct bpf_engine *engine, struct writer *out);
