/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Programs that send the user stack of a hit just before perf samples it. They share the plans'
 * generator, since a program runs before the kernel's filter, and for every task.
 */
#pragma once

#include <kscope/event.h>

struct announcers;

/* Fails if the machine has no taker. */
int announcers_open(const struct target *target, struct machine *machine,
		    struct announcers **result, struct error *err);
/* Takes NULL. */
void announcers_free(struct announcers *announcers);

/* Their UPLINK_MAP(). Its messages go to taker_receive(). */
int announcers_map(const struct announcers *announcers);

enum announced {
	ANNOUNCE_ALL,
	ANNOUNCE_TARGET,   /* only the target's hits that pass the filter */
	ANNOUNCE_WATCHED,  /* likewise, but of any task that has perf events of its own */
	ANNOUNCE_AND_GATE, /* as the second, and keep the rest from perf; not for a tracepoint */
};

/* Returns the descriptor of a program for @event, which stays theirs. */
int announcers_load(struct announcers *announcers, const struct event *event, enum announced which,
		    size_t ring_bytes, struct error *err);
/*
 * The kernel drops a sample that has a program if it interrupts another, or a call of bpf(), and so
 * hides their time. This serves software clocks from their timer's tracepoint instead: those whose
 * config2 is what it sets @mark to.
 */
int announcers_watch_clocks(struct announcers *announcers, size_t ring_bytes, u64 *mark,
			    struct error *err);
/* Frees what only those two need. */
void announcers_finish(struct announcers *announcers);

/* The hits, of any task, that the kernel kept from the programs and from perf. */
u64 announcers_misses(const struct announcers *announcers);
