// SPDX-License-Identifier: GPL-2.0-only
/* A sorted array, and a short unsorted tail so that a growing set is not sorted at each look-up. */
#include "symbol/ranges.h"

#define MAX_UNSORTED 1024
#define DIGIT_BITS 10
#define NR_DIGITS (1 << DIGIT_BITS)

void ranges_add(struct ranges *ranges, u64 start, u64 size, u64 value)
{
	if (start + size > start)
		vec_push(&ranges->all, { start, start + size, value });
}

void ranges_reserve(struct ranges *ranges, size_t more)
{
	if (ranges->all.cap >= ranges->all.len + more)
		return;
	ranges->all.cap = ranges->all.len + more;
	ranges->all.at = xreallocarray(ranges->all.at, ranges->all.cap, sizeof(struct range));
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

static void sort_by_digit(struct range *to, const struct range *from, size_t len, int shift)
{
	size_t places[NR_DIGITS + 1] = {};

	for (size_t i = 0; i < len; i++)
		places[(from[i].start >> shift) % NR_DIGITS + 1]++;
	for (size_t digit = 1; digit < NR_DIGITS; digit++)
		places[digit] += places[digit - 1];
	for (size_t i = 0; i < len; i++)
		to[places[(from[i].start >> shift) % NR_DIGITS]++] = from[i];
}

/* By radix, since qsort() takes longer than all else that is done with a large symbol table. */
void ranges_sort(struct ranges *ranges)
{
	struct range *all = ranges->all.at, *sorted = all;
	__autofree struct range *spare = NULL;
	size_t len = ranges->all.len;
	u64 differing = 0, reach = 0;

	if (ranges->nr_sorted == len)
		return;
	spare = xreallocarray(NULL, len, sizeof(*spare));
	vec_for_each(range, &ranges->all)
		differing |= range->start ^ all->start;
	for (int shift = 0; shift < 64 && differing >> shift; shift += DIGIT_BITS) {
		const struct range *from = sorted;

		sorted = from == all ? spare : all;
		sort_by_digit(sorted, from, len, shift);
	}
	if (sorted != all)
		memcpy(all, sorted, len * sizeof(*all));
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

	if (!all)
		return NULL;
	if (ranges->all.len - ranges->nr_sorted > MIN(MAX_UNSORTED, ranges->nr_sorted))
		ranges_sort(ranges);
	for (size_t i = count_started(ranges, address); i-- && all[i].reach > address;)
		if (address < all[i].end && (!best || better(&all[i], best)))
			best = &all[i];
	for (size_t i = ranges->nr_sorted; i < ranges->all.len; i++)
		if (all[i].start <= address && address < all[i].end &&
		    (!best || better(&all[i], best)))
			best = &all[i];
	return best;
}
