/* SPDX-License-Identifier: GPL-2.0-only */
/* The threads of a task target, as user space and every program see them. */
#pragma once

#include <linux/types.h>

/* The kernel's PID_MAX_LIMIT. pid_max itself can be raised during a run. */
#define MEMBERS_TID_LIMIT (4 * 1024 * 1024)
#define MEMBERS_WORDS (MEMBERS_TID_LIMIT / 64)

/* Bitmaps by thread id. */
struct member_set {
	__u64 alive[MEMBERS_WORDS]; /* until sched_process_exit */
	/* Until the id is reused: a thread still sleeps, wakes and is switched after that event. */
	__u64 joined[MEMBERS_WORDS];
	__u64 nr_alive;
	__u32 launched; /* the thread that joins at its exec, or 0 */
};

static inline __u64 members_test(const __u64 *bitmap, __u32 tid)
{
	return bitmap[tid % MEMBERS_TID_LIMIT / 64] >> tid % 64 & 1;
}

/* Returns whether this call changed the bit, since user space and the programs race to. */
static inline int members_change(__u64 *bitmap, __u32 tid, int value)
{
	__u64 *word = &bitmap[tid % MEMBERS_TID_LIMIT / 64];
	__u64 bit = 1ULL << tid % 64;

	if (value)
		return !(__sync_fetch_and_or(word, bit) & bit);
	return *word & bit && __sync_fetch_and_and(word, ~bit) & bit;
}

static inline void members_set_alive(struct member_set *set, __u32 tid, int alive)
{
	if (members_change(set->alive, tid, alive))
		__sync_fetch_and_add(&set->nr_alive, alive ? 1 : -1);
}

static inline void members_set(struct member_set *set, __u32 tid, int member)
{
	members_change(set->joined, tid, member);
	members_set_alive(set, tid, member);
}
