/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Brings the hits of uprobes to the rings through a BPF program.
 *
 * perf can take a uprobe's hits thread by thread, at a descriptor for each thread, CPU and event;
 * or on whole CPUs, with a breakpoint in every process that runs the file. Here a placer puts the
 * breakpoints into the target alone, and a program writes each record to an event of its CPU. That
 * event adds registers and stacks as the probe's own would. The program also fetches the fields
 * that tracefs cannot.
 */
#pragma once

#include <linux/perf_event.h>

#include <kscope/event.h>

struct bpf_relay;

/* Whether a uprobe among @events has a field that only the relay can fetch. */
bool bpf_relay_is_needed(const event_vec *events);

/* Where the stack taker sends the user stack of each hit, for the events that want that. */
struct relay_stacks {
	struct taker *taker;
	int map;
	size_t ring_bytes;
};

/* For all the uprobes among @events. @stacks may be NULL. */
int bpf_relay_open(const event_vec *events, const struct target *target, struct machine *machine,
		   const struct relay_stacks *stacks, struct bpf_relay **result, struct error *err);
void bpf_relay_free(struct bpf_relay *relay);

/* In place of event_select(). The event is then to be opened on whole CPUs, or on cgroups. */
void bpf_relay_select(struct perf_event_attr *attr);

/* Hits that the program could not pass on. Those that a full ring dropped are not among them. */
u64 bpf_relay_missed(const struct bpf_relay *relay);
/* See probe_placer_may_lose_children(). */
bool bpf_relay_may_lose_children(const struct bpf_relay *relay);
