/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What programs send up. It goes through perf rings, so that it is merged by time with the records
 * of mappings, execs and exits, and is stamped by the same clock.
 */
#pragma once

#include <linux/perf_event.h>

#include "base/util.h"

/* Of a stack's addresses, and of the address space that gives them their meaning. */
struct stack_digest {
	u64 lanes[2];
};

enum message_kind { MESSAGE_STACK };

struct message_head {
	u32 kind;
	u32 rule; /* its index in the plan */
};

/* Sent once in an interval, by the first hit that has the stack. */
struct stack_message {
	struct message_head head;
	struct stack_digest digest;
	u32 kernel_bytes, user_bytes;
	u64 addresses[2 * PERF_MAX_STACK_DEPTH]; /* the kernel's, then the user's */
};

/*
 * A message is too large for a program's stack, so it is built in one of its CPU's drafts. There
 * are several, since a program can be interrupted or preempted by another.
 */
#define NR_DRAFTS 4

struct draft {
	u64 busy;
	struct stack_message stack;
};
