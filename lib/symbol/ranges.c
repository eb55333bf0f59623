// SPDX-License-Identifier: GPL-2.0-only
/* A sorted array, and a short unsorted tail so that a growing set is not sorted at each look-up. */
#include "symbol/ranges.h"

#define MAX_UNSORTED 1024

void ranges_add(struct ranges *ranges, u64 start, u64 size, u64 value)
{
	if (start + size > start)
		vec_push(&ranges->all, { start, start + size, value });
}

void ranges_free(struct ranges *ranges)
{
	vec_free(&ranges->all);
	ranges->nr_sorted = 0;
}

bool range_is_narrower(const struct range *a, const struct range *b)
{
	return a->end - a->start < b->end - b->start;
}

static int compare_starts(const void *left, const void *right)
{
	const struct range *a = left, *b = right;

	return COMPARE(a->start, b->start);
}

static void sort(struct ranges *ranges)
{
	u64 reach = 0;

	vec_sort(&ranges->all, compare_starts);
	vec_for_each(range, &ranges->all)
		range->reach = reach = MAX(reach, range->end);
	ranges->nr_sorted = ranges->all.len;
}

/* How many of the sorted ranges start at or below @address. */
static size_t count_started(const struct ranges *ranges, u64 address)
{
	const typeof(ranges->all) sorted = { ranges->all.at, ranges->nr_sorted };

	return vec_count_while(range, &sorted, range->start <= address);
}

const struct range *ranges_find(struct ranges *ranges, u64 address, range_order *better)
{
	const struct range *all = ranges->all.at, *best = NULL;

	if (ranges->all.len - ranges->nr_sorted > MIN(MAX_UNSORTED, ranges->nr_sorted))
		sort(ranges);
	for (size_t i = count_started(ranges, address); i-- && all[i].reach > address;)
		if (address < all[i].end && (!best || better(&all[i], best)))
			best = &all[i];
	for (size_t i = ranges->nr_sorted; i < ranges->all.len; i++)
		if (all[i].start <= address && address < all[i].end &&
		    (!best || better(&all[i], best)))
			best = &all[i];
	return best;
}
