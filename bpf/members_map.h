/* SPDX-License-Identifier: GPL-2.0-only */
/* For a program that tests for the target. Its loader calls bpf_members_share() on `members`. */
#pragma once

#include "members.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct member_set);
} members SEC(".maps");

/* This holds for a thread that is exiting too. */
static __always_inline bool in_target(__u32 tid)
{
	const struct member_set *set = bpf_map_lookup_elem(&members, &(__u32){ 0 });

	return set && members_test(set->joined, tid);
}
