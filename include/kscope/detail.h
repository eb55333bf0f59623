/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * For a profiler with pairs and --detail: what happened around an outlier.
 *
 * It gives a struct detail every sample, loss and outlier. That keeps a bounded history, makes each
 * outlier's lines from it, and hands them to `emit`, which may pass them on to detail_print().
 */
#pragma once

#include <kscope/pairs.h>

/* ==== What --detail asks for ==== */

enum { SAME_CPU = 1, SAME_PID = 2, SAME_TID = 4, SAME_KEY = 8 };
enum { SIDE_START = 1, SIDE_END = 2 };

/* The LIST of --detail. */
struct detail_spec {
	bool wanted;
	unsigned int same;  /* an event must meet one of these, if there are any */
	unsigned int sides; /* which of the pair's events to compare with; 0 for both */
	u64 before_ns, after_ns, hide_ns;
};

/* For OPTION_CUSTOM: adds the items of @text to a struct detail_spec. */
int detail_spec_parse(const char *text, void *spec, struct error *err);

/* ==== Outliers and their lines ==== */

struct outlier {
	u64 number; /* from 1 */
	u64 key;
	const struct sample *start, *end; /* no end if a loss came first */
	u64 end_ns;			  /* the end's time, or that of the loss */
	u64 after_ns;			  /* as much of that span as was seen */
};

enum detail_part { PART_BEFORE, PART_BETWEEN, PART_AFTER };

enum detail_kind {
	LINE_OPENING,
	LINE_CLOSING,
	LINE_START,
	LINE_END, /* without a sample if a loss came first */
	LINE_EVENT,
	LINE_HIDDEN,  /* `count` events */
	LINE_LOSS,    /* on `cpu`, until `to_ns` */
	LINE_DROPPED, /* from the history, until `to_ns` */
};

/* What an event does to the task that the outlier follows. */
enum task_change {
	TASK_UNCHANGED,
	TASK_WOKEN,
	TASK_MIGRATED,
	TASK_RUNNING,
	TASK_PREEMPTED,
	TASK_SLEEPING,
	TASK_WAITING, /* uninterruptibly */
	TASK_EXITED,
};

struct detail_line {
	enum detail_kind kind;
	enum detail_part part;
	u64 time_ns, to_ns;
	const struct sample *sample;
	u64 count;
	int cpu;
	/* With SAME_CPU. */
	enum task_change change;
	u64 ran_ns; /* how long the outgoing task of a switch had run; 0 if that is not known */
};

struct event_key {
	const struct event *event;
	struct expr *expr;
};

struct detail_config {
	struct detail_spec spec;
	size_t history_bytes;
	enum pair_keys pair_keys;
	/* For SAME_KEY. An event that is not here has its CPU or thread as the key, or none. */
	VEC(struct event_key) keys;
	struct comms *comms;
	struct machine *machine; /* for SAME_PID; may be NULL */
	bool all_tasks; /* an event without a filter misses no hit on a CPU that is watched */

	/* The time of the oldest pending start, or any earlier one; UINT64_MAX without one. */
	u64 (*oldest_start_ns)(void *arg);
	/* Gets each outlier's lines in turn. */
	void (*emit)(void *arg, const struct outlier *outlier, const struct detail_line *line);
	void *arg;
};

/* ==== The history ==== */

struct history_size {
	size_t entries, bytes, max_bytes;
};

/* So many outliers can wait for the span after their end. One more cuts the first one's short. */
#define DETAIL_MAX_WAITING 4096

/* What @config points to must outlive it. */
struct detail *detail_new(const struct detail_config *config);
void detail_free(struct detail *detail);

/* Every sample, after it has been paired, and every loss, after it has dropped its starts. */
void detail_add(struct detail *detail, const struct sample *sample);
void detail_add_loss(struct detail *detail, const struct loss *loss);

/* Its lines are emitted once the span after it has passed. @end is NULL if a loss came first. */
void detail_add_outlier(struct detail *detail, const struct pair_start *start,
			const struct sample *end, u64 delay_ns);

/* Every sample until @time_ns has been added. */
void detail_advance(struct detail *detail, u64 time_ns);
/* No sample will follow @time_ns: emits the outliers that still wait. */
void detail_finish(struct detail *detail, u64 time_ns);

struct history_size detail_history_size(const struct detail *detail);
size_t detail_waiting(const struct detail *detail);
/* From `hold_stacks`. */
void detail_hold_stacks(const struct detail *detail, struct stacks *stacks);

/* ==== Printing ==== */

struct detail_printer {
	struct prof_dev *dev;
	u64 before_ns;
	struct writer margin, suffix;
};

void detail_print(struct detail_printer *printer, const struct outlier *outlier,
		  const struct detail_line *line);
void detail_printer_free(struct detail_printer *printer);
