/* SPDX-License-Identifier: GPL-2.0-only */
/* What happened around an outlier: keeps the history, and tells each outlier's story from it. */
#pragma once

#include "aggregate/detail/history.h"
#include "aggregate/pairing.h"

/* So many outliers can wait for the span after their end. One more cuts the first one's short. */
#define DETAIL_MAX_WAITING 4096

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

struct outlier {
	u64 number; /* from 1 */
	u64 key;
	const struct sample *start, *end; /* no end if a loss came first */
	u64 end_ns;			  /* the end's time, or that of the loss */
	u64 after_ns;			  /* as much of that span as was seen */
};

enum story_part { STORY_BEFORE, STORY_BETWEEN, STORY_AFTER };

enum story_kind {
	STORY_OPENING,
	STORY_CLOSING,
	STORY_START,
	STORY_END, /* without a sample if a loss came first */
	STORY_EVENT,
	STORY_HIDDEN,  /* `count` events */
	STORY_LOSS,    /* on `cpu`, until `to_ns` */
	STORY_DROPPED, /* from the history, until `to_ns` */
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

struct story_line {
	enum story_kind kind;
	enum story_part part;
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
	bool all_tasks; /* an event without a filter misses no hit on a CPU that is watched */

	/* The time of the oldest pending start, or any earlier one; UINT64_MAX without one. */
	u64 (*oldest_start_ns)(void *arg);
	/* Gets each outlier's lines in turn. */
	void (*tell)(void *arg, const struct outlier *outlier, const struct story_line *line);
	void *arg;
};

struct detail;

/* What @config points to must outlive it. */
struct detail *detail_new(const struct detail_config *config);
void detail_free(struct detail *detail);

/* Every sample, after it has been paired, and every loss, after it has dropped its starts. */
void detail_add(struct detail *detail, const struct sample *sample);
void detail_add_loss(struct detail *detail, const struct loss *loss);

/* Its story is told once the span after it has passed. @end is NULL if a loss came first. */
void detail_add_outlier(struct detail *detail, const struct pair_start *start,
			const struct sample *end, u64 delay_ns);

/* Every sample until @time_ns has been added. */
void detail_advance(struct detail *detail, u64 time_ns);
/* No sample will follow @time_ns: tells the stories that still wait. */
void detail_finish(struct detail *detail, u64 time_ns);

struct history_size detail_history_size(const struct detail *detail);
size_t detail_waiting(const struct detail *detail);
/* During a sweep. */
void detail_hold_stacks(const struct detail *detail, struct stacks *stacks);
