/* SPDX-License-Identifier: GPL-2.0-only */
/* What a thread's time can go to. */
#pragma once

#include "base/hash.h"
#include "event/machine.h"
#include "sched/interval.h"
#include "sched/stack_hint.h"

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
