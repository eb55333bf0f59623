/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Closes descriptors in the background.
 *
 * The last close of a tracepoint, and any close of a probe or of an event with a BPF program, waits
 * for RCU grace periods: 50 to 150 ms each, and one at a time on the whole machine. A process of
 * its own, `event-closer`, does that waiting, with none of kscope's other descriptors.
 */
#pragma once

#include <linux/perf_event.h>

#include <kscope/base.h>

struct closer;

enum close_urgency {
	CLOSE_URGENTLY, /* it costs someone for as long as it is open */
	CLOSE_SLOWLY,	/* after those, and with pauses in which other tracers get their turn */
};

struct closer *closer_new(void);
/* Flushes it first. */
void closer_free(struct closer *closer);
DEFINE_CLEANUP(struct closer *, closer_free)

/* Takes @fd over. Those of one urgency are closed in the order given. */
void closer_take(struct closer *closer, int fd, enum close_urgency urgency);
/*
 * close() without the wait, for a tracepoint's or probe's event that has no BPF program. One that is in tracefs
 * leaves its target at once, with any breakpoints.
 */
void closer_close_event(struct closer *closer, int fd, const struct perf_event_attr *attr,
			bool uprobe);
/* Starts on what it has taken. Only with too many closers at work already does this wait. */
void closer_flush(struct closer *closer);
/* For the middle of a run: flushes if anything is urgent, but at most once a second. */
void closer_tend(struct closer *closer);
