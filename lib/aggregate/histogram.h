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

/* Values are u64, or s64 passed as u64. */
struct histogram *histogram_new(bool is_signed);
void histogram_free(struct histogram *histogram);

void histogram_add(struct histogram *histogram, u64 value);

/* For what was bucketed elsewhere: add every bucket's count, and the exact figures of the same hits. */
void histogram_add_bucket(struct histogram *histogram, s32 bucket, u64 count);
void histogram_add_figures(struct histogram *histogram, u64 count, u64 total, u64 min, u64 max);
