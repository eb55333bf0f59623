/* SPDX-License-Identifier: GPL-2.0-only */
/* Address ranges that may overlap and nest, each with a value. All zeroes is an empty set. */
#pragma once

#include <kscope/base.h>

struct range {
	u64 start, end;
	u64 value;
	u64 reach; /* the highest end among this range and those sorted before it */
};

struct ranges {
	VEC(struct range) all;
	size_t nr_sorted;
};

/* Ignores a range that is empty or wraps around. */
void ranges_add(struct ranges *ranges, u64 start, u64 size, u64 value);
void ranges_reserve(struct ranges *ranges, size_t more);
/* By start; those that start together keep their order. ranges_find() needs no such call. */
void ranges_sort(struct ranges *ranges);
void ranges_free(struct ranges *ranges);

typedef bool range_order(const struct range *a, const struct range *b);

/* Of the ranges that hold @address, the one that is @better than the others; or NULL. */
const struct range *ranges_find(struct ranges *ranges, u64 address, range_order *better);

range_order range_is_narrower;

static inline size_t ranges_bytes(const struct ranges *ranges)
{
	return ranges->all.cap * sizeof(struct range);
}
