/* SPDX-License-Identifier: GPL-2.0-only */
/* What bpf/waits.bpf.c tells user space. Times are CLOCK_MONOTONIC. */
#pragma once

#include <linux/types.h>

#include <kscope/wait_kinds.h>

#define WAITS_MAX_THREADS 65536

#define WAITS_BATCH 16
/* For waits_cycle.stack: the one that came with the thread's latest batch to have one. */
#define WAITS_SENT_STACK 0xffffffff

#define WAITS_MAX_CPUS 1024
#define WAITS_MAX_KNOWN 8192
#define WAITS_MAX_GUARDS 255
#define WAITS_GUARD_BITS 48

/* How a thread's first cycle began. */
enum waits_origin { WAITS_FOLLOWED, WAITS_BORN, WAITS_FOUND };

/* A run on a CPU, and the wait after it. A time that has not come yet is 0. */
struct waits_cycle {
	__u64 ran_ns, left_ns, woken_ns, back_ns;
	__u64 throttled_ns; /* its cgroup's, from woken_ns on; it may exceed the wait */
	__s32 waker;	    /* 0 for none */
	__s32 holder;	    /* who had the CPU that it waited for */
	__u32 stack;	    /* that it left in: a waits_known.stack, WAITS_SENT_STACK, or 0 */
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
	__u8 has_stack; /* the sample's stack is that of the next cycle */
	__u32 len;
	__u64 cgroup;
	__u64 stack_key; /* under which that stack was sought; 0 if it cannot be found again */
	struct waits_cycle cycles[WAITS_BATCH];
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
	struct waits_batch batch;
};

/*
 * A stack that user space has unwound. Each guard has one of its return addresses in the low bits
 * and, above them, how many words from the stack pointer that lies.
 */
struct waits_known {
	__u32 stack, nr_guards;
	__u64 guards[WAITS_MAX_GUARDS];
};

/* Where a thread that was already asleep is. */
struct waits_sleeper {
	__s32 pid, tid;
	__u64 pc, sp, fp, link;
	__u64 nr_kernel;
	__u64 kernel[32];
};
