/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Tests in the kernel whether the hits of events on whole CPUs belong to a task target, so that no
 * other task pays for a sample. It lets through a few too many: those of threads that are exiting.
 *
 * A program can refuse a sampled event's or a kprobe's hit. A tracepoint is shared with other users
 * of perf, so its hits are relayed: the event that kscope opens is a PERF_COUNT_SW_BPF_OUTPUT with
 * the tracepoint's sample type, and a program writes the record there, without common_flags.
 */
#pragma once

#include "perf/evlists.h"

struct bpf_gate;

/* How @event can be gated; GATE_NONE if it cannot. */
enum gate_way bpf_gate_way(const struct event *event);

/* For those of the @channels that have a `gate`. The first has none. They must not move. */
int bpf_gate_open(const struct target *target, struct machine *machine, struct channel *channels,
		  size_t nr_channels, struct bpf_gate **result, struct error *err);
/* Takes NULL. */
void bpf_gate_free(struct bpf_gate *gate);

/* Changes the attributes of a gated channel to those that it has to be opened with. */
void bpf_gate_select(struct channel *channel);
/* Each descriptor of a gated channel, and then: */
int bpf_gate_connect(struct bpf_gate *gate, const struct descriptor *descriptor, struct error *err);
int bpf_gate_start(struct bpf_gate *gate, struct error *err);

/* Makes a relayed hit look like the event's own. @chain is the sample's, if it has one. */
void bpf_gate_unwrap(struct bpf_gate *gate, const struct channel *channel, struct sample *sample,
		     struct sample_chain *chain);
/* As bpf_counters_dropped(). */
u64 bpf_gate_dropped_runs(const struct bpf_gate *gate);
/* The hits, of any task, that the kernel kept from the programs. */
u64 bpf_gate_misses(const struct bpf_gate *gate);
