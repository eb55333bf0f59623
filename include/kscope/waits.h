/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * For a profiler that accounts for every run and wait, and words its findings itself. It asks for
 * intervals with prof_dev_watch_waits(), and this tells what the time of each went to.
 */
#pragma once

#include <kscope/intervals.h>

/* ==== Causes ==== */

enum cause {
	CAUSE_RUNNING,
	CAUSE_RUNNABLE,
	CAUSE_THROTTLED,
	CAUSE_SLEEP,
	CAUSE_LOCK,
	CAUSE_CONDITION,
	CAUSE_PIPE,
	CAUSE_NETWORK,
	CAUSE_DISK,
	CAUSE_PAGE_FAULT,
	CAUSE_CHILD,
	CAUSE_POLL,
	CAUSE_STOPPED,
	CAUSE_OTHER,
	CAUSE_LOST,
	NR_CAUSES,
};

struct causes {
	struct machine *machine;
	struct hash hints; /* by stack */

	/* By system call. */
	u8 arguments[WAITS_NR_CALLS];  /* enum waits_arguments */
	u8 by_call[WAITS_NR_CALLS];    /* its cause, where its arguments say nothing */
	bool receives[WAITS_NR_CALLS]; /* or accepts, or polls */
};

struct wait_cause {
	enum cause cause;
	u8 object; /* the interval's, or what its stack shows that to be */
};

void causes_init(struct causes *causes, struct machine *machine);
void causes_free(struct causes *causes);

/* For THREAD_BLOCKED. It goes only by how the wait began. No stack may be swept meanwhile. */
struct wait_cause causes_judge(struct causes *causes, const struct interval *wait);
/* Whether @call is one that a program makes in order to wait: for a lock, a time or an event. */
bool causes_is_voluntary(const struct causes *causes, int call);

/* Whether it is the use of a CPU or a disk, or the wait for one. */
bool cause_is_resource(enum cause cause);

static inline bool cause_is_blocked(enum cause cause)
{
	return cause > CAUSE_THROTTLED && cause != CAUSE_LOST;
}

/* ==== What a stack says of a wait ==== */

/* More of enum waits_object: futexes that only a stack tells apart. */
enum { ON_SEMAPHORE = WAITS_ON_EXIT + 1, ON_GIL, ON_MONITOR };

/* The first frame outside the kernel, and from there the first outside the C library. */
size_t frames_first_user(const frame_vec *frames);
size_t frames_first_caller(const frame_vec *frames);
/* Whether one of the @count from @first on has @name as a part of its function's. */
bool frames_have_function(const frame_vec *frames, size_t first, size_t count, const char *name);

bool frame_in_libc(const struct frame *frame);
/* The last part of its module's path, or "". */
const char *frame_file(const struct frame *frame);
