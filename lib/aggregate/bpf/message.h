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

/* A stack that could not be had has one of these in its first lane, and 0 in the other. */
enum digest_failure { DIGEST_MISSED = 1, DIGEST_OVERFLOWED, DIGEST_UNSENT };

/* A record is cut to this size if its strings are longer. */
#define HIT_RECORD_BYTES 256

/* What it takes to print a hit. Only as much of `record` exists as the plan's events can fill. */
struct kept_hit {
	u32 tid, pid;
	u32 cpu, rule;
	char comm[16];
	u64 record[HIT_RECORD_BYTES / sizeof(u64)];
};

/* A pending start. It ends after `tag`, `digest` or `hit`, according to what the plan needs. */
struct kernel_start {
	u64 time_ns; /* CLOCK_MONOTONIC; 0 if none is pending */
	s64 tag;
	struct stack_digest digest;
	struct kept_hit hit;
};

enum message_kind { MESSAGE_STACK, MESSAGE_PAIR };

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

/* An outlier. */
struct pair_message {
	struct message_head head;
	u64 key;
	u64 sent_ns;
	/* Its start, and directly after that its end in the same form. */
	u64 starts[2 * sizeof(struct kernel_start) / sizeof(u64)];
};

/*
 * A message is too large for a program's stack, so it is built in one of its CPU's drafts. There
 * are several, since a program can need two, and be interrupted or preempted by another.
 */
#define NR_DRAFTS 6

struct draft {
	u64 busy;
	union {
		struct message_head head;
		struct stack_message stack;
		struct pair_message pair;
	};
};
