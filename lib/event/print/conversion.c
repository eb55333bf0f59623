// SPDX-License-Identifier: GPL-2.0-only
/* Parses % conversions, and writes integers by them without printf(). */
#include "event/print/conversion.h"

#include <ctype.h>

#define WIDTH_MAX 4096
#define OCTAL_DIGITS_MAX 22

static const char *parse_amount(const char *text, u32 *amount, bool *star)
{
	*star = *text == '*';
	for (*amount = 0; isdigit((u8)*text); text++)
		*amount = MIN(*amount * 10 + *text - '0', WIDTH_MAX);
	return text + *star;
}

static const char *parse_length(const char *text, u8 *unused_bits)
{
	size_t len = strspn(text, "hlLzZ");

	if (*text == 'h')
		*unused_bits = len == 1 ? 48 : 56;
	else
		*unused_bits = len ? 0 : 32;
	return text + len;
}

const char *print_conversion_parse(const char *text, struct print_conversion *conversion)
{
	struct print_conversion c = { .precision = -1 };
	u32 precision;

	for (; *text && strchr("-0#", *text); text++) {
		c.left |= *text == '-';
		c.zeroes |= *text == '0';
		c.alternate |= *text == '#';
	}
	text = parse_amount(text, &c.width, &c.star_width);
	if (*text == '.') {
		text = parse_amount(text + 1, &precision, &c.star_precision);
		c.precision = precision;
	}
	c.is_long = *text && strchr("lzZ", *text) && text[1] != 'l';
	text = parse_length(text, &c.unused_bits);
	c.letter = *text;
	c.extension = c.letter == 'p' ? text[1] : '\0';
	*conversion = c;
	return text + !!c.letter;
}

static char *put_magnitude(char *at, char letter, u64 value)
{
	unsigned int bits = letter == 'o' ? 3 : 4;
	const char *digits = letter == 'X' ? "0123456789ABCDEF" : "0123456789abcdef";
	unsigned int width = (63 + bits - __builtin_clzll(value | 1)) / bits;

	if (letter == 'd' || letter == 'i' || letter == 'u')
		return put_decimal(at, value);
	for (unsigned int left = width; left; value >>= bits)
		at[--left] = digits[value & ((1 << bits) - 1)];
	return at + width;
}

void print_integer(struct writer *out, const struct print_conversion *c, u64 value)
{
	bool negative = print_conversion_is_signed(c) && (s64)(value << c->unused_bits) < 0;
	u64 magnitude = (negative ? -value : value) & UINT64_MAX >> c->unused_bits;
	const char *prefix = negative ? "-" : "";
	char digits[OCTAL_DIGITS_MAX];
	int len = magnitude ? put_magnitude(digits, c->letter, magnitude) - digits : 0;
	int zeroes = MAX((c->precision < 0 ? 1 : c->precision) - len, 0), spaces;

	if (c->alternate && magnitude && (c->letter == 'x' || c->letter == 'X'))
		prefix = c->letter == 'x' ? "0x" : "0X";
	if (c->alternate && c->letter == 'o')
		zeroes = MAX(zeroes, 1);
	spaces = MAX((int)c->width - (int)strlen(prefix) - zeroes - len, 0);
	if (c->zeroes && !c->left && c->precision < 0) {
		zeroes += spaces;
		spaces = 0;
	}
	writer_repeat(out, ' ', c->left ? 0 : spaces);
	writer_string(out, prefix);
	writer_repeat(out, '0', zeroes);
	writer_bytes(out, digits, len);
	writer_repeat(out, ' ', c->left ? spaces : 0);
}
