/* SPDX-License-Identifier: GPL-2.0-only */
/* What the dispatcher shares with every device. */
#pragma once

#include <kscope/report.h>
#include "base/loop.h"
#include "source/order.h"
#include "event/clock.h"

struct context {
	struct loop loop;
	struct output *output;
	struct machine *machine;
	struct target target;
	const char *program; /* the launched command's first word, or NULL */
	struct launch *launch;
	/* Set while --pause or --ptrace has yet to stop the target. */
	int (*hold_target)(void *arg, struct error *err);
	void *hold_arg;
	struct event_clock clock;
	struct order order;
	unsigned int nr_children; /* devices, besides the first */
	bool woken_eagerly;	  /* by a ring that wakes for a record or two */

	struct replay *replay;	   /* with --input */
	struct recorder *recorder; /* with --export FILE.ks */
	bool wants_cgroups;	   /* in each sample, for that */

	struct exporting *exporting;
	bool has_exports;		     /* known before they are open */
	bool lines_unwanted;		     /* the exports take the place of event lines */
	const struct annotation *annotation; /* for the sample that is being printed, or NULL */

	u64 deadline_ns;  /* CLOCK_MONOTONIC, when --duration is over; 0 without one */
	const char *stop; /* why the run must end, as the summary puts it; NULL while it goes on */
	struct error failure; /* with a `stop` of "error" */
	bool spoiled;	      /* by that failure, so that there is no result */
};

/* The first reason stands. */
static inline void context_stop(struct context *context, const char *reason)
{
	context->stop = context->stop ?: reason;
}

/* Ends the run with @err, and takes it over. */
static inline void context_fail(struct context *context, struct error *err)
{
	error_clear(&context->failure);
	context->failure = *err;
	*err = (struct error){};
	context->stop = "error";
}

/* The launched command was not found, or could not be executed. */
static inline bool context_command_never_ran(const struct context *context)
{
	return context->failure.status >= STATUS_NOT_EXECUTABLE;
}

/* Then a table of zeroes would mislead, and must not replace an earlier export. */
static inline bool context_has_no_result(const struct context *context)
{
	return context->spoiled || context_command_never_ran(context);
}

/* Like output_gap(), for a fault of the samples themselves. A recording keeps it. */
__printf(2, 3) void context_gap(struct context *context, const char *format, ...);

/* As late as possible, and not at all if BPF follows the threads. */
static inline int context_hold_target(struct context *context, struct error *err)
{
	return context->hold_target ? TAKE(context->hold_target)(context->hold_arg, err) : 0;
}

/* Delivers what the rings of all devices hold. */
static inline void context_drain(struct context *context)
{
	if (!context->order.inputs.len)
		return;
	event_clock_anchor(&context->clock);
	order_drain(&context->order);
}
