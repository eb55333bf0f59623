/* SPDX-License-Identifier: GPL-2.0-only */
/* What a thread's time can go to. */
#pragma once

#include <kscope/sampling.h>
#include <kscope/waits.h>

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

struct cause_spec {
	const char *name, *words;
	const char *note; /* the innermost frame of its stacks in an export */
	const char *dig;  /* the profiler that tells more, with its options */
};

extern const struct cause_spec cause_specs[NR_CAUSES];

/* What is known of each system call, by its number. */
struct calls {
	u8 arguments[WAITS_NR_CALLS];
	u8 causes[WAITS_NR_CALLS];
	bool receives[WAITS_NR_CALLS]; /* or accepts, or polls */
};

void calls_init(struct calls *calls);

/* More of enum waits_object: futexes that only a stack tells apart. */
enum { ON_SEMAPHORE = WAITS_ON_EXIT + 1, ON_GIL, ON_MONITOR };

/* Whose scheduler had nothing for the thread to do. */
enum runtime { RUNTIME_NONE, RUNTIME_GO, RUNTIME_JVM, RUNTIME_NODE };

/* What the functions in a stack say of a wait. All zeroes if they say nothing. */
struct stack_hint {
	u8 futex; /* its object */
	u8 runtime;
	bool polls_again; /* restart_syscall() continues a poll */
};

/* hint.c */
struct stack_hint hint_read(const frame_vec *frames);
bool frame_in_libc(const struct frame *frame);
/* The last part of its module's path, or "". */
const char *frame_file(const struct frame *frame);

/* These two go only by how the wait began. */
u8 wait_object(const struct waits_cycle *cycle, struct stack_hint hint);
enum cause cause_of(const struct calls *calls, const struct waits_cycle *cycle,
		    struct stack_hint hint);
/* Whether it is the use of a CPU or a disk, or the wait for one. */
bool cause_is_resource(enum cause cause);

static inline bool cause_is_blocked(enum cause cause)
{
	return cause > CAUSE_THROTTLED && cause != CAUSE_LOST;
}
