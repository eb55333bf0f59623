/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Thread time is one stream of intervals: from when to when a thread ran, waited for a CPU, or was
 * blocked. It has three producers:
 *
 *	bpf_waits.h, cycles.h	BPF programs, which also see what each wait is for
 *	tracker.h		the scheduler's tracepoints, or perf's switch records
 *	source/reorder.h	a recording of the first
 *
 * A thread's intervals come in order and do not overlap. A hole between two is time that was not
 * seen. Those of different threads may come in any order from BPF, and otherwise come as they end.
 * cause.h says what an interval's time went to, and wall_clock.h makes a profile of all of it.
 */
#pragma once

#include "bpf/waits.h"
#include "stack/stacks.h"
#include "target/pids.h"

/* Recordings hold the numbers of these three. */
enum thread_state {
	THREAD_RUNNING,
	THREAD_RUNNABLE,
	THREAD_BLOCKED,
	THREAD_OFF_CPU, /* switch records do not tell the last two apart */
	NR_THREAD_STATES,
};

enum interval_start {
	START_UNSEEN, /* the thread was in this state already, for an unknown time */
	START_SWITCH,
	START_WAKEUP,
	START_BIRTH,
	NR_STARTS,
};

enum interval_end {
	END_SEEN,
	END_EXIT,    /* of the thread's last run */
	END_UNSEEN,  /* a later event showed that it was over by then */
	END_LOSS,    /* events were lost from then on */
	END_STOP,    /* it outlasted the run */
	END_PENDING, /* it goes on, and will come again from its start */
	NR_ENDS,
};

/* For `depth`: outside the target, and not known to have woken anybody in it. */
#define DEPTH_UNRELATED 255

struct interval {
	u64 from_ns, to_ns;   /* on the samples' clock */
	u64 new_ns;	      /* the part before this has come already, with END_PENDING */
	u64 throttled_ns;     /* of a wait for a CPU, the part that a cgroup's quota caused */
	u64 cgroup;	      /* its id; 0 if unknown */
	struct thread thread; /* the pid is 0 if unknown */
	/* Who woke it, or WAITS_BY_*; or who had the CPU that it waited for. 0 for nobody. */
	pid_t other;
	stack_id stack; /* in which it left the CPU */
	u16 cpu;	/* that it ran on, waited for, or left */
	u8 state, start, end;
	u8 depth; /* 0 in the target, 1 for a waker of that, and so on */

	/* How it was blocked. */
	u8 sleep;   /* one of SCHED_STATE_SLEEPS; 0 if unknown */
	u8 blocked; /* enum waits_state */
	s16 call;   /* a system call's number, or WAITS_*_CALL */
	u8 object;  /* enum waits_object */
	u8 waking;  /* enum waits_waking */
	bool timed; /* a futex with a timeout */
};

typedef void interval_fn(void *arg, const struct interval *interval);

static inline u64 interval_length(const struct interval *interval)
{
	return interval->to_ns - interval->from_ns;
}
