/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A distribution of 64-bit values. The count, total, minimum and maximum are exact, and
 * percentiles are within 1%.
 *
 * A magnitude below 128 has a bucket to itself. Above, with shift = floor(log2(m)) - 6, its bucket
 * is shift * 64 + (m >> shift). A negative value is in the negated bucket of its magnitude.
 */
#pragma once

#include "base/util.h"

#define HISTOGRAM_SUB_BITS 6

struct histogram;

/* All zeroes while the histogram is empty. */
struct histogram_figures {
	u64 count;
	u64 total; /* wraps at 64 bits */
	u64 min, max;
};

/* Values are u64, or s64 passed as u64. */
struct histogram *histogram_new(bool is_signed);
void histogram_free(struct histogram *histogram);
/* For an empty one: adds its size, and all the memory that it takes from now on, to @bytes. */
void histogram_charge(struct histogram *histogram, size_t *bytes);

void histogram_add(struct histogram *histogram, u64 value);

/* For what was bucketed elsewhere: add every bucket's count, and the exact figures of the same hits. */
void histogram_add_bucket(struct histogram *histogram, s32 bucket, u64 count);
void histogram_add_figures(struct histogram *histogram, u64 count, u64 total, u64 min, u64 max);

const struct histogram_figures *histogram_figures(const struct histogram *histogram);
/* The least value that @percent of the values do not exceed; 0 if there are none. */
u64 histogram_percentile(const struct histogram *histogram, unsigned int percent);
/* Whether the true total needs more than 64 bits. */
bool histogram_wrapped(const struct histogram *histogram);
/* Rounded toward zero. If the total has wrapped, it is an estimate like the percentiles. */
u64 histogram_mean(const struct histogram *histogram);
/* Adds each value to @zero[n], where its magnitude has n bits; or to @zero[-n] if it is negative. */
void histogram_by_bits(const struct histogram *histogram, u64 *zero);
