// SPDX-License-Identifier: GPL-2.0-only
/* Parses % conversions, and writes integers by them without printf(). */
#include "event/print_conversion.h"

#include <ctype.h>
#include <endian.h>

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
	text = parse_length(text, &c.unused_bits);
	c.letter = *text;
	c.extension = c.letter == 'p' ? text[1] : '\0';
	c.plain = !c.left && !c.alternate && !c.star_width && c.precision < 0;
	*conversion = c;
	return text + !!c.letter;
}

/* Eight digits at once: each nibble is spread to a byte, and those above 9 move on to 'a'. */
static inline void put_hex_word(char *at, u32 word)
{
	const u64 ones = 0x0101010101010101;
	u64 x = word;

	x = (x | x << 16) & 0x0000ffff0000ffff;
	x = (x | x << 8) & 0x00ff00ff00ff00ff;
	x = (x | x << 4) & 15 * ones;
	x = htobe64(x + '0' * ones + ((x + 6 * ones) >> 4 & ones) * ('a' - '0' - 10));
	memcpy(at, &x, sizeof(x));
}

/* At least @least digits, which is at most 16. It may scribble on all 16 bytes. */
static inline char *put_hex_padded(char *at, u64 value, unsigned int least)
{
	unsigned int width = MAX((67U - __builtin_clzll(value | 1)) / 4, least);

	value <<= 64 - 4 * width;
	put_hex_word(at, value >> 32);
	if (width > 8)
		put_hex_word(at + 8, value);
	return at + width;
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

static void write_decorated(struct writer *out, const struct print_conversion *c, bool negative,
			    u64 magnitude)
{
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

void print_integer(struct writer *out, const struct print_conversion *c, u64 value)
{
	bool is_signed = c->letter == 'd' || c->letter == 'i';
	u64 mask = UINT64_MAX >> c->unused_bits;
	bool negative = is_signed && (s64)(value << c->unused_bits) < 0;
	u64 magnitude = (negative ? -value : value) & mask;
	char *at = writer_reserve(out, 1 + DIGITS_MAX);

	if (c->plain && c->letter == 'x' && c->width <= (c->zeroes ? 16 : 0)) {
		writer_commit(out, put_hex_padded(at, magnitude, c->width));
	} else if (c->plain && (is_signed || c->letter == 'u') && !c->width) {
		*at = '-';
		writer_commit(out, put_decimal(at + negative, magnitude));
	} else {
		write_decorated(out, c, negative, magnitude);
	}
}
