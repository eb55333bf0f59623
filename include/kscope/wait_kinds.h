/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What BPF programs find out about a wait, for the members of struct interval in
 * <kscope/intervals.h>. They include this too, so it includes nothing.
 */
#pragma once

/* Threads outside the target that are followed because they woke one, and how many wakers back. */
#define WAITS_MAX_OUTSIDERS 64
#define WAITS_MAX_DEPTH 3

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

/*
 * It is found as the wait begins. Of several, the last counts. Recordings hold the numbers of this
 * and the next two.
 */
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
