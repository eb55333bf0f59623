/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The engines' side of a histogram.
 *
 * A magnitude below 128 has a bucket to itself. Above, with shift = floor(log2(m)) - 6, its bucket
 * is shift * 64 + (m >> shift). A negative value is in the negated bucket of its magnitude.
 */
#pragma once

#include <kscope/base.h>

#define HISTOGRAM_SUB_BITS 6

struct histogram;

/* For an empty one: adds its size, and all the memory that it takes from now on, to @bytes. */
void histogram_charge(struct histogram *histogram, size_t *bytes);
/* For what was bucketed elsewhere: add every bucket's count, and the exact figures of the same hits. */
void histogram_add_bucket(struct histogram *histogram, s32 bucket, u64 count);
void histogram_add_figures(struct histogram *histogram, u64 count, u64 total, u64 min, u64 max);
/* Adds each value to @zero[n], where its magnitude has n bits; or to @zero[-n] if it is negative. */
void histogram_by_bits(const struct histogram *histogram, u64 *zero);
