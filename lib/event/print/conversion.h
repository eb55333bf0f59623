/* SPDX-License-Identifier: GPL-2.0-only */
/* One % conversion of a print format, read as libtraceevent reads it, and integers by it. */
#pragma once

#include <kscope/base.h>

struct print_conversion {
	char letter;	/* '\0' if the format ended first */
	char extension; /* what follows a 'p' */
	u8 unused_bits; /* of the argument's 64 */
	bool is_long;	/* it is as wide as its kernel's long, and `unused_bits` is for 64 */
	bool left, zeroes, alternate;
	bool star_width, star_precision; /* taken from an argument */
	u32 width;
	int precision; /* negative if there is none */
};

/* Parses what follows a '%', up to and with the letter, and returns the end of that. */
const char *print_conversion_parse(const char *text, struct print_conversion *conversion);

static inline bool print_conversion_is_integer(const struct print_conversion *conversion)
{
	return conversion->letter && strchr("diuxXo", conversion->letter);
}

static inline bool print_conversion_is_signed(const struct print_conversion *conversion)
{
	return conversion->letter == 'd' || conversion->letter == 'i';
}

/* As printf() would. */
void print_integer(struct writer *out, const struct print_conversion *conversion, u64 value);
