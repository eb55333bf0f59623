/* SPDX-License-Identifier: GPL-2.0-only */
/* What a plan's programs and user space agree on. lib/aggregate/bpf describes the maps. */
#pragma once

#include <linux/perf_event.h>
#include <linux/types.h>

#include "taker.h"

#define PLAN_SUB_BITS 6
#define BPF_NR_SETS 2
#define CACHE_LINE_BYTES 64

struct bpf_cache {
	__u64 missed, overflowed, faulted, unshown;
	__u64 replaced, discarded, zero_length, exited, refused; /* starts that formed no pair */
	__u64 hash;						 /* see emit_find_slot() */
	__u64 slots[];
};

/* The one value of the array map that user space has mapped. */
struct bpf_arena {
	__u32 active;	/* the set to fill plus 1, or 0 for none */
	__u8 log2[256]; /* rounded down; BPF has no instruction for it */
	/* A struct bpf_cache for each set of each CPU, none sharing a line with another. */
	char caches[] __attribute__((aligned(CACHE_LINE_BYTES)));
};

/* Of a stack's addresses, and of the address space that gives them their meaning. */
struct stack_digest {
	__u64 lanes[2];
};

/* A stack that could not be had has one of these in its first lane, and 0 in the other. */
enum digest_failure { DIGEST_MISSED = 1, DIGEST_OVERFLOWED, DIGEST_UNSENT };

/* A record is cut to this size if its strings are longer. */
#define HIT_RECORD_BYTES 256

/* What it takes to print a hit. Only as much of `record` exists as the plan's events can fill. */
struct kept_hit {
	__u32 tid, pid;
	__u32 cpu, rule;
	char comm[16];
	__u64 record[HIT_RECORD_BYTES / sizeof(__u64)];
};

/* A pending start. It ends after `tag`, `digest` or `hit`, according to what the plan needs. */
struct kernel_start {
	__u64 time_ns; /* CLOCK_MONOTONIC; 0 if none is pending */
	__s64 tag;
	struct stack_digest digest;
	struct kept_hit hit;
};

struct start_slot {
	__u64 owner; /* start_slot_owner() of its key, or 0 */
	struct kernel_start start;
};

static inline __u64 start_slot_owner(__u64 key)
{
	return key * 2 + 1;
}

/* The stack taker sends to the same rings. */
enum message_kind { MESSAGE_STACK = NR_TAKER_KINDS, MESSAGE_PAIR };

struct message_head {
	__u32 kind;
	__u32 rule; /* its index in the plan */
};

/*
 * Sent once in an interval, by the first hit that has the stack. A whole user stack comes just before
 * it, from the taker; then its user half is empty, or for a return probe the caller's address.
 */
struct stack_message {
	struct message_head head;
	struct stack_digest digest;
	__u32 kernel_bytes, user_bytes;
	__u64 addresses[2 * PERF_MAX_STACK_DEPTH]; /* the kernel's, then the user's */
};

/* An outlier. */
struct pair_message {
	struct message_head head;
	__u64 key;
	__u64 sent_ns;
	/* Its start, and directly after that its end in the same form. */
	__u64 starts[2 * sizeof(struct kernel_start) / sizeof(__u64)];
};

/*
 * A message is too large for a program's stack, so it is built in a scratch buffer of its
 * CPU. There are several, since a program can need two, and be interrupted or preempted.
 */
#define NR_SCRATCH 6

struct scratch {
	__u64 busy;
	union {
		struct message_head head;
		struct stack_message stack;
		struct pair_message pair;
	};
};

/* For the routines of plan.bpf.c. */
struct plan_constants {
	__s64 arena, cells[BPF_NR_SETS], sent[BPF_NR_SETS], scratch, rings, starts,
		slots;		   /* maps */
	__u64 nr_slots, slot_size; /* of starts */
	__u64 rule;		   /* that sends a message */
	__u64 kernel_stack, user_stack, max_frames;
	__u64 calls_push;		  /* the return address */
	__s64 taker_arena, taker_scratch; /* maps */
	struct taker_constants taker;
#define X(name) __u64 name;
	TAKER_STEPS(X) /* their names */
#undef X
};
