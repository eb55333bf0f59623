/* SPDX-License-Identifier: GPL-2.0-only */
/* What bpf/waits.bpf.c tells user space. Times are CLOCK_MONOTONIC. */
#pragma once

#include <linux/types.h>

#include <kscope/wait_kinds.h>

#define WAITS_MAX_THREADS 65536

#define WAITS_BATCH 32
#define WAITS_MAX_SENT 16384
#define WAITS_SENT_WAYS 4

/* How the user halves of stacks are told apart. */
enum waits_user {
	WAITS_USER_NONE,
	WAITS_USER_FP,
	WAITS_USER_TAKEN,
	WAITS_USER_UNSHARED, /* they are not, so each wait sends its stack */
};

/* What is wanted. The verifier removes the code for the rest. */
struct waits_settings {
	/* What each wait is for, who ended it or had the CPU, and the time of such wakers. */
	__u8 causes;
	/* The waits that have a stack and can be outliers: as sched_switch has them; those for a CPU. */
	__u8 sleeps, runnable;
	__u8 kernel, user;
	__u8 waker_stacks; /* of outliers */
	__u64 than_ns, lower_ns;
};

/* How a thread's first cycle began. */
enum waits_origin { WAITS_FOLLOWED, WAITS_BORN, WAITS_FOUND };

/* A run on a CPU, and the wait after it. A time that has not come yet is 0. */
struct waits_cycle {
	__u64 ran_ns, left_ns, woken_ns, back_ns;
	__u64 throttled_ns; /* its cgroup's, from woken_ns on; it may exceed the wait */
	__u64 stack;	    /* the key of the one that it left in, or 0 */
	__s32 waker;	    /* 0 for none */
	__s32 holder;	    /* who had the CPU that it waited for */
	__s16 call;
	__u16 cpu, next_cpu; /* of the run, and of the one after the wait */
	__u8 reported;	     /* the state that it left in, as sched_switch has it */
	__u8 state, object, waking, origin;
	__u8 timed; /* a futex with a timeout */
};

/* Only the cycles that there are are sent. */
struct waits_batch {
	__s32 pid, tid;
	__u8 depth; /* 0 in the target, 1 for a waker of that, and so on */
	__u8 exited;
	__u32 len;
	__u64 cgroup;
	struct waits_cycle cycles[WAITS_BATCH];
};

enum waits_event { WAITS_SWITCH, WAITS_WAKEUP, WAITS_WAKEUP_NEW, NR_WAITS_EVENTS };

struct waits_task {
	char comm[16];
	__s32 tid, prio;
};

/* What the record of one of those would have. */
struct waits_hit {
	__u64 time_ns;
	__u64 stack;
	struct waits_task task, other; /* the one that it fired in; the next one, or the woken */
	__s32 pid;
	__u32 detail; /* prev_state or target_cpu */
	__u32 cpu, event;
};

struct waits_outlier {
	struct waits_hit start, end;
};

struct waits_thread {
	struct waits_cycle now;
	/* A waker can come before the thread has left its CPU, so it writes only these two. */
	__s32 waker;
	__u32 waking;

	__u64 epoll, epoll_ns;	/* a large struct eventpoll of a server, and when that was found */
	__u64 queue;		/* the struct cfs_rq that it waits in, */
	__u64 queue_stopped_ns; /* and for how long that had been throttled before */
	__u64 cpu_ns;		/* used until left_ns */
	__u32 cpu;		/* of that queue */
	struct waits_outlier outlier; /* its start has no time unless the wait could become one */
	struct waits_batch batch;
};

/* Where a thread that was already asleep is. */
struct waits_sleeper {
	__s32 pid, tid;
	__u64 task, stack; /* its key among the threads, and that of its stack */
	__u64 pc, sp, fp, link;
	__u64 nr_kernel;
	__u64 kernel[32];
};
