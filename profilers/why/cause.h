/* SPDX-License-Identifier: GPL-2.0-only */
/* What a thread's time can go to. */
#pragma once

#include <kscope/waits.h>

enum cause {
	CAUSE_RUNNING,
	CAUSE_RUNNABLE,
	CAUSE_THROTTLED,
	CAUSE_SLEEP,
	CAUSE_LOCK,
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
	bool accepts[WAITS_NR_CALLS];
};

void calls_init(struct calls *calls);

/* Why the thread was blocked. */
enum cause cause_of(const struct calls *calls, const struct waits_cycle *cycle);
/* Whether it is the use of a CPU or a disk, or the wait for one. */
bool cause_is_resource(enum cause cause);
/* Whether that is how a thread waits when it has nothing to do. */
bool cause_is_rest(const struct calls *calls, const struct waits_cycle *cycle, enum cause cause);
