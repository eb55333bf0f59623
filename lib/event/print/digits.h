/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Numbers to text, many digits at a time. Unlike those of <kscope/base.h>, these may scribble on all
 * of DIGITS_MAX bytes, however short the number.
 */
#pragma once

#include <endian.h>

#include <kscope/base.h>

#define HEX_DIGITS_MAX 16
#define ZERO_DIGITS UINT64_C(0x3030303030303030)

typedef s8 byte_vector __attribute__((vector_size(16)));
typedef u64 word_vector __attribute__((vector_size(16)));

/* At least @least digits, which is at most HEX_DIGITS_MAX. */
static inline char *spill_hex(char *at, u64 value, unsigned int least)
{
	unsigned int width = MAX((67U - __builtin_clzll(value | 1)) / 4, least);
	word_vector word = { htobe64(value << (64 - 4 * width)) };
	byte_vector nibbles =
		__builtin_shufflevector((byte_vector)(word >> 4), (byte_vector)word, 0, 16, 1, 17,
					2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23) &
		15;
	byte_vector digits = nibbles + '0' + ((nibbles > 9) & ('a' - '0' - 10));

	memcpy(at, &digits, sizeof(digits));
	return at + width;
}

/*
 * The eight digits of @value, one in each byte, the first in the lowest. Each stage halves every
 * group of digits at once, and divides by multiplying.
 */
static inline u64 split_digits(u32 value)
{
	u64 fours = value / 10000 | (u64)(value % 10000) << 32;
	u64 hundreds = fours * 10486 >> 20 & 0x0000007f0000007f;
	u64 twos = hundreds | (fours - 100 * hundreds) << 16;
	u64 tens = twos * 103 >> 10 & 0x000f000f000f000f;

	return tens | (twos - 10 * tens) << 8;
}

static inline char *spill_split(char *at, u64 digits, unsigned int skipped)
{
	u64 text = htole64((digits | ZERO_DIGITS) >> 8 * skipped);

	memcpy(at, &text, sizeof(text));
	return at + sizeof(text) - skipped;
}

static inline char *spill_leading(char *at, u32 value)
{
	u64 digits = split_digits(value);

	return spill_split(at, digits, __builtin_ctzll(digits) / 8);
}

static inline char *spill_decimal(char *at, u64 value)
{
	const u64 group = 100000000;

	if (value < 10) {
		*at = '0' + value;
		return at + 1;
	}
	if (value < group)
		return spill_leading(at, value);
	if (value < group * group) {
		at = spill_leading(at, value / group);
	} else {
		at = spill_leading(at, value / group / group);
		at = spill_split(at, split_digits(value / group % group), 0);
	}
	return spill_split(at, split_digits(value % group), 0);
}

/* @value without its top @unused_bits, which leaves a sign bit if @is_signed. It takes a byte more. */
static inline char *spill_integer(char *at, u64 value, unsigned int unused_bits, bool is_signed)
{
	if (is_signed && (s64)(value << unused_bits) < 0) {
		*at++ = '-';
		value = -value;
	}
	return spill_decimal(at, value << unused_bits >> unused_bits);
}
