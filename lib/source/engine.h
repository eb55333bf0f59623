/* SPDX-License-Identifier: GPL-2.0-only */
/* What runs a device's plan, and fills its table: this process on samples, or the kernel. */
#pragma once

#include "aggregate/ring_engine.h"
#include "source/context.h"
#include "target/members.h"

/* Embed it, and find the outer object with container_of(). */
struct engine {
	const struct engine_ops *ops;
	const struct tally *tally;   /* the kernel's is as of the last `collect` */
	const struct starts *starts; /* what is pending, if pairs are made in this process */
};

struct engine_ops {
	const char *name; /* as --engine has it */

	/* For one that takes samples; else NULL. See ring_engine.h. */
	bool (*add)(struct engine *engine, const struct sample *sample, u64 hits);
	void (*lose)(struct engine *engine, const struct loss *loss);
	void (*exit)(struct engine *engine, pid_t tid, u64 time_ns);

	/* For one that sees the events by itself; else NULL. */
	void (*start)(struct engine *engine);
	void (*stop)(struct engine *engine);
	/* Moves the interval's rows into the table. */
	int (*collect)(struct engine *engine, struct error *err);
	/* For a task target: whether any of its threads is still alive. */
	bool (*has_tasks)(struct engine *engine);
	/* For SIGUSR2: ends the line that has its name. */
	void (*describe)(const struct engine *engine, struct writer *out);

	/* After a pairing plan's last rows: tells of the starts that are pending at @time_ns. */
	int (*end_pairs)(struct engine *engine, u64 time_ns, struct error *err);
	/* During a sweep. */
	void (*hold_stacks)(struct engine *engine, struct stacks *stacks);
	void (*free)(struct engine *engine);
};

/* For a task target, @members are its threads. NULL takes every thread to be one. */
struct engine *engine_on_samples(const struct plan *plan, struct table *table,
				 const struct members *members);

struct kernel_request {
	const struct plan *plan;
	struct table *table;
	const struct target *target;
	struct prof_dev *origin; /* of the hits that it sends up */
	size_t ring_bytes;	 /* 0 for the default */
};

/* On failure nothing is left behind, and @err says why BPF cannot serve. */
int engine_in_kernel(struct context *context, const struct kernel_request *request,
		     struct engine **result, struct error *err);
/* Whether such an engine's programs send messages, which wait in rings. */
bool engine_sends(const struct engine *engine);
