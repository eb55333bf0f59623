/* SPDX-License-Identifier: GPL-2.0-only */
/* The threads of a task target, as user space and every program see them. */
#pragma once

#include <linux/types.h>

/* The kernel's PID_MAX_LIMIT. pid_max itself can be raised during a run. */
#define FOLLOW_TID_LIMIT (4 * 1024 * 1024)

struct follow_members {
	__u64 bits[FOLLOW_TID_LIMIT / 64];
	__u64 count;
	__u32 launched; /* the thread that joins at its exec, or 0 */
};

static inline int follow_is_member(const struct follow_members *members, __u32 tid)
{
	return members->bits[tid % FOLLOW_TID_LIMIT / 64] >> tid % 64 & 1;
}

/* User space and the programs race to change a bit; whoever does adjusts the count. */
static inline void follow_set_member(struct follow_members *members, __u32 tid, int member)
{
	__u64 *word = &members->bits[tid % FOLLOW_TID_LIMIT / 64];
	__u64 bit = 1ULL << tid % 64;

	if (member) {
		if (!(__sync_fetch_and_or(word, bit) & bit))
			__sync_fetch_and_add(&members->count, 1);
	} else if (*word & bit) {
		if (__sync_fetch_and_and(word, ~bit) & bit)
			__sync_fetch_and_add(&members->count, -1);
	}
}
