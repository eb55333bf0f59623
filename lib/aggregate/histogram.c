// SPDX-License-Identifier: GPL-2.0-only
/* Buckets come in pages of one power of two each, since most data spans only a few of those. */
#include "aggregate/histogram.h"

#include <kscope/plan.h>

#define PAGE_BUCKETS (1 << HISTOGRAM_SUB_BITS)
/* Buckets of one sign: two pages of exact magnitudes, then one for each further bit. */
#define SIDE_BUCKETS ((64 - HISTOGRAM_SUB_BITS + 1) * PAGE_BUCKETS)
#define NR_PAGES (2 * SIDE_BUCKETS / PAGE_BUCKETS)

struct histogram {
	struct histogram_figures figures;
	bool is_signed;
	size_t *charged_bytes;
	u64 *pages[NR_PAGES]; /* bucket b is at index b + SIDE_BUCKETS, so values ascend */
};

struct histogram *histogram_new(bool is_signed)
{
	struct histogram *histogram = NEW(struct histogram);

	histogram->is_signed = is_signed;
	return histogram;
}

void histogram_free(struct histogram *histogram)
{
	if (!histogram)
		return;
	for (size_t page = 0; page < NR_PAGES; page++)
		free(histogram->pages[page]);
	free(histogram);
}

void histogram_charge(struct histogram *histogram, size_t *bytes)
{
	histogram->charged_bytes = bytes;
	*bytes += sizeof(*histogram);
}

/* Wide enough to hold, compare and add up values of either sign. */
static inline __int128 widen(const struct histogram *histogram, u64 value)
{
	return histogram->is_signed ? (__int128)(s64)value : (__int128)value;
}

static inline s32 bucket_of(u64 magnitude)
{
	int shift = 63 - __builtin_clzll(magnitude | PAGE_BUCKETS) - HISTOGRAM_SUB_BITS;

	return shift * PAGE_BUCKETS + (magnitude >> shift);
}

/* The middle of the bucket, or the exact extreme if that is nearer. */
static __int128 bucket_value(const struct histogram *histogram, s32 bucket)
{
	int shift = MAX(abs(bucket) / PAGE_BUCKETS - 1, 0);
	u64 least = (u64)(abs(bucket) - shift * PAGE_BUCKETS) << shift;
	__int128 middle = least + (UINT64_C(1) << shift) / 2;

	if (bucket < 0)
		middle = -middle;
	return MIN(MAX(middle, widen(histogram, histogram->figures.min)),
		   widen(histogram, histogram->figures.max));
}

void histogram_add_bucket(struct histogram *histogram, s32 bucket, u64 count)
{
	u32 index = bucket + SIDE_BUCKETS;
	u64 **page = &histogram->pages[index / PAGE_BUCKETS];

	if (unlikely(!*page)) {
		*page = xcalloc(PAGE_BUCKETS, sizeof(u64));
		if (histogram->charged_bytes)
			*histogram->charged_bytes += PAGE_BUCKETS * sizeof(u64);
	}
	(*page)[index % PAGE_BUCKETS] += count;
}

void histogram_add_figures(struct histogram *histogram, u64 count, u64 total, u64 min, u64 max)
{
	struct histogram_figures *figures = &histogram->figures;

	if (!count)
		return;
	if (!figures->count || widen(histogram, min) < widen(histogram, figures->min))
		figures->min = min;
	if (!figures->count || widen(histogram, max) > widen(histogram, figures->max))
		figures->max = max;
	figures->count += count;
	figures->total += total;
}

void histogram_add(struct histogram *histogram, u64 value)
{
	bool negative = widen(histogram, value) < 0;

	histogram_add_bucket(histogram, negative ? -bucket_of(-value) : bucket_of(value), 1);
	histogram_add_figures(histogram, 1, value, value, value);
}

const struct histogram_figures *histogram_figures(const struct histogram *histogram)
{
	return &histogram->figures;
}

/* Moves @bucket up to the next one in use, and returns its count; 0 at the end. */
static u64 next_bucket(const struct histogram *histogram, s32 *bucket)
{
	for (u32 index = *bucket + SIDE_BUCKETS + 1; index < 2 * SIDE_BUCKETS; index++) {
		const u64 *page = histogram->pages[index / PAGE_BUCKETS];

		if (!page) {
			index |= PAGE_BUCKETS - 1;
		} else if (page[index % PAGE_BUCKETS]) {
			*bucket = (s32)index - SIDE_BUCKETS;
			return page[index % PAGE_BUCKETS];
		}
	}
	return 0;
}

u64 histogram_percentile(const struct histogram *histogram, unsigned int percent)
{
	const struct histogram_figures *figures = &histogram->figures;
	u64 rank = ((__uint128_t)figures->count * percent + 99) / 100, seen = 0, count;
	s32 bucket = -SIDE_BUCKETS;

	if (rank == figures->count)
		return figures->max;
	if (rank <= 1)
		return figures->min;
	while (seen < rank && (count = next_bucket(histogram, &bucket)))
		seen += count;
	return bucket_value(histogram, bucket);
}

static __int128 estimate_total(const struct histogram *histogram)
{
	s32 bucket = -SIDE_BUCKETS;
	__int128 total = 0;
	u64 count;

	while ((count = next_bucket(histogram, &bucket)))
		total += bucket_value(histogram, bucket) * count;
	return total;
}

/* Each wrap puts the total out by 2^64, which is far more than the estimate's error. */
bool histogram_wrapped(const struct histogram *histogram)
{
	__int128 error = estimate_total(histogram) - widen(histogram, histogram->figures.total);

	return error > INT64_MAX || error < INT64_MIN;
}

u64 histogram_mean(const struct histogram *histogram)
{
	const struct histogram_figures *figures = &histogram->figures;

	if (!figures->count)
		return 0;
	if (histogram_wrapped(histogram))
		return estimate_total(histogram) / figures->count;
	return widen(histogram, figures->total) / figures->count;
}

void histogram_by_bits(const struct histogram *histogram, u64 *zero)
{
	s32 bucket = -SIDE_BUCKETS;
	u64 count;

	while ((count = next_bucket(histogram, &bucket))) {
		int bits = abs(bucket) / PAGE_BUCKETS + HISTOGRAM_SUB_BITS;

		if (abs(bucket) < PAGE_BUCKETS)
			bits = bucket ? 32 - __builtin_clz(abs(bucket)) : 0;
		zero[bucket < 0 ? -bits : bits] += count;
	}
}
