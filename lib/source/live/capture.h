/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A device's perf events: one ring for each CPU, and descriptors that cover each thread of the
 * target exactly once. Any doubt about that is reported as a gap.
 */
#pragma once

#include <kscope/options.h>
#include "source/context.h"
#include "source/source.h"

struct capture;
struct evlist;

struct capture_request {
	const event_vec *events;
	const event_vec *elsewhere; /* the events that the BPF engine counts instead; or NULL */
	const struct common_options *options;
	struct sink sink;
	/* Use counters, and no samples. Opening then fails with -EAGAIN where they would be inexact. */
	bool counting;
	bool shows_hits; /* single hits may be printed, with their flags column */
	bool mappings;	 /* track them, though no event here needs it */
	/* A thread's own events slow its switches, so open none just for the records of tasks. */
	bool whole_cpus;
};

/* The events are enabled at once. Drain the rings before the source is started. */
int capture_open(struct context *context, const struct capture_request *request,
		 struct capture **result, struct error *err);
/* It is freed as that. */
struct source *capture_source(struct capture *capture);

/* Enables an event that was left disabled because it is pulled. */
void capture_enable(struct capture *capture, struct event *event);

/* Opens @event, which is new since the start, for @pid and the tasks that it will create. */
int capture_add_late(struct capture *capture, struct event *event, pid_t pid, struct error *err);

/* For --ptrace. NULL if @thread needs no descriptors of its own, or a gap was reported. */
struct evlist *capture_follow(struct capture *capture, struct thread thread);
/* Drain the rings first. */
void capture_unfollow(struct capture *capture, struct evlist *evlist);

/* How many threads have exited that had descriptors, inherited or their own. */
u64 capture_exits(const struct capture *capture);
bool capture_only_counts(const struct capture *capture);
