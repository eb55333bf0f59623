/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The intervals of bpf/waits.bpf.c, as a source.
 *
 * A thread sends its cycles when it next runs, which may be hours later. So while a recording is
 * made, the source also reads what each thread holds, four times a second. The file then says up
 * to which time it is complete, and a replay can put it in order with bounded memory.
 */
#pragma once

#include <kscope/plan.h>
#include "sched/bpf_waits.h"
#include "source/context.h"
#include "source/source.h"

struct waits_request {
	struct bpf_waits *waits; /* it outlives the source */
	struct prof_dev *origin;
	size_t ring_bytes; /* 0 for the default */
	struct sink sink;
	bool at_reports; /* each gets all the time up to it, also of what is under way */
	/* If the programs send outliers: whose they are, and the events of WAITS_EVENTS. */
	const struct plan *plan;
	struct event *const *outliers_events;
};

/* For the rings that carry stacks of this kind. @asked_bytes is 0 for the default. */
size_t waits_ring_bytes(const struct context *context, const struct stack_request *stack,
			size_t asked_bytes);

/* It tracks no mappings, so the device needs a capture that does. */
int waits_source_open(struct context *context, const struct waits_request *request,
		      struct source **result, struct error *err);
