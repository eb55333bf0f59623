/* SPDX-License-Identifier: GPL-2.0-only */
/* What bpf/waits.bpf.c tells user space. Times are CLOCK_MONOTONIC. */
#pragma once

#include <linux/types.h>

#define WAITS_MAX_THREADS 65536
/* Threads outside the target that are followed because they woke one, and how many wakers back. */
#define WAITS_MAX_OUTSIDERS 64
#define WAITS_MAX_DEPTH 3

#define WAITS_BATCH 16
/* For waits_cycle.stack: the one that came with the thread's latest batch to have one. */
#define WAITS_SENT_STACK 0xffffffff

#define WAITS_MAX_CPUS 1024
#define WAITS_MAX_KNOWN 8192
#define WAITS_MAX_GUARDS 255
#define WAITS_GUARD_BITS 48

#define WAITS_NR_CALLS 1024
#define WAITS_NO_CALL (-1)
#define WAITS_FOREIGN_CALL (-2) /* of a 32-bit program, or the work of a kernel thread */
#define WAITS_UNKNOWN_CALL (-3) /* never from BPF: the producer does not see calls */

#define WAITS_BY_INTERRUPT (-1)
#define WAITS_BY_UNSEEN (-2) /* the kernel withheld the event */

/* Where a system call's arguments say what it waits for. */
enum waits_arguments {
	WAITS_OPAQUE,
	WAITS_FD,
	WAITS_POLL,
	WAITS_SELECT,
	WAITS_EPOLL,
	WAITS_FUTEX,
	WAITS_SIGNAL,
};

/* Recordings hold the numbers of the next three. */

/* It is found as the wait begins. Of several, the last counts. */
enum waits_object {
	WAITS_ON_UNKNOWN,
	WAITS_ON_NOTHING, /* a poll of no descriptor */
	WAITS_ON_EVENT,	  /* an eventfd, timerfd or the like */
	WAITS_ON_FILE,
	WAITS_ON_DEVICE,
	WAITS_ON_PIPE,
	WAITS_ON_LOCAL_SOCKET,	/* one of a pair, netlink or the like */
	WAITS_ON_SERVER_SOCKET, /* it listens, or was accepted */
	WAITS_ON_SOCKET,
	WAITS_ON_CONDITION,
	WAITS_ON_MUTEX,
	WAITS_ON_EXIT, /* of a child or of another thread */
};

/* What a waker was doing. */
enum waits_waking { WAITS_WAKES_ONE, WAITS_WAKES_ALL, WAITS_CHILD_EXITS, WAITS_KILLS };

enum waits_state { WAITS_PREEMPTED, WAITS_ASLEEP, WAITS_UNINTERRUPTIBLE, WAITS_IO, WAITS_STOPPED };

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
