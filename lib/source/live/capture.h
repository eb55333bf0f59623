/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A device's perf events: one ring for each CPU, and descriptors that cover each thread of the
 * target exactly once. Any doubt about that is reported as a gap.
 */
#pragma once

#include "source/options.h"
#include "source/context.h"

struct capture;
struct evlist;

struct capture_hooks {
	/* A hit that belongs to the target. If @unfiltered, event->filter has yet to run on it. */
	void (*sample)(void *arg, struct sample *sample, bool unfiltered);
	/* What a counter has gained. @sample has no record and no time. */
	void (*count)(void *arg, const struct sample *sample, u64 hits);
	void (*loss)(void *arg, const struct loss *loss);
	/* A thread has exited. It may be told twice. */
	void (*exit)(void *arg, pid_t tid, u64 time_ns);
	void *arg;
};

struct capture_request {
	const event_vec *events;
	const event_vec *elsewhere; /* those that BPF counts in its place; or NULL */
	const struct common_options *options;
	struct capture_hooks hooks;
	/* Use counters, and no samples. Opening then fails with -EAGAIN where they would be inexact. */
	bool counting;
	bool shows_hits; /* it may print single hits, flags and all */
	bool mappings;	 /* track them, though no event here needs it */
};

int capture_open(struct context *context, const struct capture_request *request,
		 struct capture **result, struct error *err);
void capture_free(struct capture *capture);

/* Events run from the open on, but nothing before this is delivered. Drain the rings first. */
void capture_start(struct capture *capture);
void capture_stop(struct capture *capture);

/* Enables an event that was left disabled because it is pulled. */
void capture_enable(struct capture *capture, struct event *event);

/* Delivers what the counters have gained. */
void capture_read_counters(struct capture *capture);
/* The samples that the kernel has dropped since the start; exact after capture_stop(). */
u64 capture_lost(struct capture *capture);

/* Opens @event, which is new since the start, for @pid and the tasks that it will create. */
int capture_add_late(struct capture *capture, struct event *event, pid_t pid, struct error *err);

/* For --ptrace. NULL if @thread needs no descriptors of its own, or a gap was reported. */
struct evlist *capture_follow(struct capture *capture, struct thread thread);
/* Drain the rings first. */
void capture_unfollow(struct capture *capture, struct evlist *evlist);

/* How many threads have exited that had descriptors, inherited or their own. */
u64 capture_exits(const struct capture *capture);
/* Threads that joined the target after the attach. */
u64 capture_births(const struct capture *capture);
bool capture_only_counts(const struct capture *capture);
bool capture_has_tasks(const struct capture *capture);
/* For a task target: whether a pid field may name one of its threads. */
bool capture_watches(const struct capture *capture, pid_t tid);
void capture_list_tasks(const struct capture *capture, pid_vec *tids);

/* A line for each event, and one for the rings. */
void capture_describe(const struct capture *capture, int indent, struct writer *out);
