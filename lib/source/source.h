/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Where a device's samples come from: perf rings, another kscope, or a file.
 *
 * Each kind is opened in its own way, and is given the device's sink. From then on the device knows
 * it only by these operations. A live source joins the run's merge (order.h), and a file is in
 * order already, so a sink gets everything oldest first.
 */
#pragma once

#include <kscope/intervals.h>
#include "target/members.h"

struct sink {
	/* A hit that belongs to the target. If @unfiltered, event->filter has yet to run on it. */
	void (*sample)(void *arg, struct sample *sample, bool unfiltered);
	/* What a counter has gained. @sample has no record and no time. */
	void (*count)(void *arg, const struct sample *sample, u64 hits);
	void (*loss)(void *arg, const struct loss *loss);
	/* A thread has exited. It may be told twice. */
	void (*exit)(void *arg, pid_t tid, u64 time_ns);
	/* From a source of intervals, which need not keep their order between threads. */
	interval_fn *interval;
	void *arg;
};

/* Embed it, and find the outer object with container_of(). */
struct source {
	const struct source_ops *ops;
	/* The threads of a task target, if it keeps track of them; else NULL. */
	const struct members *members;
};

/* In the order in which they are called. All but `free` may be NULL. */
struct source_ops {
	/* Nothing is delivered before this. */
	void (*start)(struct source *source);
	/* Before each report: delivers what does not come by itself, such as counts. */
	void (*collect)(struct source *source);
	/* The hits that it has dropped since the start; exact once it has stopped. */
	u64 (*lost)(struct source *source);
	/* Takes no more. What it has taken is delivered by the next drain. */
	void (*stop)(struct source *source);
	/* After the last report: gives each reason why that is incomplete, as a gap. */
	void (*report_gaps)(struct source *source);
	void (*free)(struct source *source);

	/* For SIGUSR2: whole lines. */
	void (*describe)(const struct source *source, int indent, struct writer *out);

	bool reports_losses; /* `report_gaps` does; or else the device blames a full ring */
};
