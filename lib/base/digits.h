/* SPDX-License-Identifier: GPL-2.0-only */
/* Numbers to text without printf(). Each put_*() returns the end of what it wrote. */
#pragma once

#include "base/util.h"

#define DIGITS_MAX 20

static inline unsigned int decimal_width(u64 value)
{
	unsigned int width = 1;

	for (; value >= 10000; value /= 10000)
		width += 4;
	return width + (value >= 10) + (value >= 100) + (value >= 1000);
}

/* The last @width digits of @value, with leading zeroes. */
static inline char *put_digits(char *at, u64 value, unsigned int width)
{
	static const char pairs[] = "00010203040506070809101112131415161718192021222324"
				    "25262728293031323334353637383940414243444546474849"
				    "50515253545556575859606162636465666768697071727374"
				    "75767778798081828384858687888990919293949596979899";
	unsigned int left = width;

	for (; left >= 2; left -= 2, value /= 100)
		memcpy(at + left - 2, pairs + 2 * (value % 100), 2);
	if (left)
		*at = '0' + value % 10;
	return at + width;
}

static inline char *put_decimal(char *at, u64 value)
{
	return put_digits(at, value, decimal_width(value));
}

static inline char *put_hex(char *at, u64 value)
{
	unsigned int width = (67 - __builtin_clzll(value | 1)) / 4;

	for (unsigned int left = width; left; value >>= 4)
		at[--left] = "0123456789abcdef"[value & 15];
	return at + width;
}
