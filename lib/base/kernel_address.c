// SPDX-License-Identifier: GPL-2.0-only
#include "base/kernel_address.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/auxv.h>

#define STAND_IN_MARK (UINT64_C(0x4b41) << 48)
#define HEX_DIGITS 16
#define DECIMAL_DIGITS 20

static u64 rotate(u64 word, unsigned int bits)
{
	return word << bits | word >> (64 - bits);
}

static void sip_rounds(u64 v[4], unsigned int count)
{
	while (count--) {
		v[0] += v[1];
		v[2] += v[3];
		v[1] = rotate(v[1], 13) ^ v[0];
		v[3] = rotate(v[3], 16) ^ v[2];
		v[0] = rotate(v[0], 32) + v[3];
		v[2] += v[1];
		v[1] = rotate(v[1], 17) ^ v[2];
		v[3] = rotate(v[3], 21) ^ v[0];
		v[2] = rotate(v[2], 32);
	}
}

u64 siphash_word(const u64 key[2], u64 word)
{
	const u64 blocks[] = { word, (u64)sizeof(word) << 56 };
	u64 v[4] = { key[0] ^ 0x736f6d6570736575, key[1] ^ 0x646f72616e646f6d,
		     key[0] ^ 0x6c7967656e657261, key[1] ^ 0x7465646279746573 };

	for (size_t i = 0; i < ARRAY_SIZE(blocks); i++) {
		v[3] ^= blocks[i];
		sip_rounds(v, 2);
		v[0] ^= blocks[i];
	}
	v[2] ^= 0xff;
	sip_rounds(v, 4);
	return v[0] ^ v[1] ^ v[2] ^ v[3];
}

/* The distances between the kernel's functions are public, so a mere mix could be undone. */
u64 kernel_address_stand_in(u64 address)
{
	u64 key[2];

	/* The kernel gives each program 16 random bytes. */
	memcpy(key, (const void *)getauxval(AT_RANDOM), sizeof(key));
	return STAND_IN_MARK | siphash_word(key, address) >> 16;
}

static void hide_number(char *digits, size_t len)
{
	bool hex = len == HEX_DIGITS;
	char copy[DECIMAL_DIGITS + 1] = {}, *end;
	u64 value;

	memcpy(copy, digits, len);
	value = strtoull(copy, &end, hex ? 16 : 10);
	if (*end || !is_kernel_address(value))
		return;
	snprintf(copy, sizeof(copy), hex ? "%016" PRIx64 : "%020" PRIu64,
		 kernel_address_stand_in(value));
	memcpy(digits, copy, len);
}

void hide_kernel_addresses(char *text, size_t len)
{
	for (size_t at = 0; at + HEX_DIGITS <= len; at++) {
		size_t start = at;

		while (at < len && isxdigit((u8)text[at]))
			at++;
		if (at - start == HEX_DIGITS || at - start == DECIMAL_DIGITS)
			hide_number(text + start, at - start);
	}
}
