/* SPDX-License-Identifier: GPL-2.0-only */
/* What the stack taker's two halves agree on. lib/taker/taker.h says how it works. */
#pragma once

#include <linux/types.h>

#define TAKER_PAGE_BYTES 4096
/* Of one stack, and of the thread's own as well if it runs on another. */
#define TAKER_MAX_BYTES (1 << 20)
/* Of a stack whose top is unknown, until user space asks for more. */
#define TAKER_FIRST_REACH (64 << 10)
/* A stack with less than this is cheap to copy. */
#define TAKER_DEEP_BYTES (32 << 10)

#define TAKER_MAX_REGISTERS 34
#define TAKER_MAX_GUARDS 12288
/* A program can be interrupted or preempted by another that takes a stack too. */
#define TAKER_LANES 6

#define TAKER_LOG_CELLS (1 << 19)
#define TAKER_INDEX_SLOTS (1 << 16)
#define TAKER_SENT_SLOTS (1 << 14)
#define TAKER_TASK_SLOTS (1 << 14)
#define TAKER_CPU_SLOTS 1024

/* Two flags, under the place of a guard. */
#define TAKER_IN_REGISTER 1 /* the place is a word of pt_regs, and not a distance from sp */
#define TAKER_FROM_SP 2	    /* the value is a distance from sp */
#define TAKER_PLACE_SHIFT 2

/*
 * An entry of the log is a head and then its guards. A head has the key in `place`, and the number
 * of guards in the low half of `value`. A base has plain addresses for places, from the highest down.
 */
struct taker_cell {
	__u64 place, value;
};

/* The one value of an array map, which user space has mapped. */
struct taker_arena {
	/* A position counts the cells that were ever written. Entries below this one are expired. */
	__u64 oldest;
	__u64 is_closed; /* the run is over, though the kernel takes long to detach its programs */
	struct taker_cpu {
		__u64 sent_bytes, read_bytes, paid_until_ns, unshared[5];
	} cpus[TAKER_CPU_SLOTS] __attribute__((aligned(64)));
	/* By the kernel's id. Processes that share a slot only cost each other time. */
	struct taker_process {
		__u32 epoch; /* rises when it may have mapped code */
		__u32 reach_bytes;
	} processes[TAKER_TASK_SLOTS];
	__u64 bases[TAKER_TASK_SLOTS];	/* positions, by thread */
	__u64 index[TAKER_INDEX_SLOTS]; /* positions, by key */
	__u64 sent[TAKER_SENT_SLOTS];	/* digests */
	struct taker_cell log[TAKER_LOG_CELLS];
};

enum taker_kind {
	TAKER_MISSED,	/* no lane was free */
	TAKER_NONE,	/* the task has no user stack */
	TAKER_COMPAT,	/* it is a 32-bit one; its one piece has return addresses */
	TAKER_KNOWN,	/* the token is the position of an entry whose guards all hold */
	TAKER_REPEATED, /* the token is the digest of a copy that was sent before */
	TAKER_COPIED,	/* its pieces came just before */
	TAKER_PIECE,
	NR_TAKER_KINDS,
};

/* Why a copy ends where it does. */
enum taker_end { TAKER_AT_TOP, TAKER_AT_BASE, TAKER_AT_LIMIT, TAKER_AT_REACH, TAKER_BEHIND };

struct taker_range {
	__u64 from, to;
};

struct taker_message {
	__u32 kind, process; /* its slot */
	__u64 token, pc, sp;
	__u32 lane;

	/* The rest is sent only for TAKER_COPIED. */
	__u32 nr_pieces;
	__u32 thread; /* its slot */
	__u32 end;    /* of the first range */
	__u64 space;
	__u64 top;		      /* of the stack that sp is in; 0 if unknown */
	struct taker_range ranges[2]; /* of that, and of the thread's own if that is another */
	__u64 base, nr_held;	      /* the position of a base, and how many of its guards hold */
	__u64 least_pointer;	      /* see taker_is_digested() */
	__u64 sent_bytes;	      /* on this CPU so far */
	__u64 words[TAKER_MAX_REGISTERS]; /* struct pt_regs */
};

/* Any part of the task's memory. A runtime's own frames can go up in this way too. */
struct taker_piece {
	__u32 kind, lane;
	__u32 number, size;
	__u64 address;
	__u64 words[TAKER_PAGE_BYTES / sizeof(__u64)];
};

struct taker_scratch {
	__u64 busy;
	/* Kept here, these are not followed by the verifier. */
	__u64 registers; /* the address of struct pt_regs */
	__u64 entry, nr_guards, guard;
	__u64 at, to, own_top, control_block, digest;
	__s64 room_bytes; /* for copies, in the ring */
	__u32 passes, failed;
	struct taker_message message;
	struct taker_piece piece;
};

/* The callbacks of taker_code.h. */
#define TAKER_STEPS(X)       \
	X(taker_check_guard) \
	X(taker_check_base)  \
	X(taker_digest_line) \
	X(taker_seek_line) X(taker_scan_page) X(taker_send_page) X(taker_follow_compat)

struct taker_constants {
	/* Offsets in the kernel's structures. */
	__u64 task_pid, task_tgid, task_group_leader, task_start_time, task_self_exec_id, task_mm,
		task_thread_pointer, task_sas_ss_sp, task_sas_ss_size, mm_exec_vm, mm_start_code,
		mm_start_stack;
	/* Of struct arch_pt_regs. */
	__u64 nr_words, pc, sp, fp, goroutine, mmap_protection, mmap_flags, mode, compat_mask,
		compat_value, has_self_pointer;
	/* So many bytes of copies may be waiting in a CPU's ring. Further ones are cut short. */
	__u64 budget_bytes;
};

static inline __attribute__((always_inline)) __u64 taker_mix(__u64 key, __u64 word)
{
	key = (key ^ word) * 0x9e3779b97f4a7c15ULL;
	return key ^ key >> 32;
}

/* The threads of a process share entries, since their stacks are aligned alike within a page. */
static inline __attribute__((always_inline)) __u64
taker_first_key(const struct taker_message *message)
{
	return taker_mix(taker_mix(message->space, message->pc), message->sp % TAKER_PAGE_BYTES);
}

/* Of the entry that has @word for guard number @guard, and before that the same as @entry. */
static inline __attribute__((always_inline)) __u64 taker_next_key(__u64 entry, __u64 guard,
								  __u64 word)
{
	return taker_mix(taker_mix(taker_mix(0, entry), guard), word);
}

/* A digest leaves out the words that can be no address, so that a counter does not change it. */
#define TAKER_POINTER_BITS 56

static inline int taker_is_digested(__u64 word, __u64 least_pointer)
{
	return !((word - least_pointer) >> TAKER_POINTER_BITS);
}
