/* SPDX-License-Identifier: GPL-2.0-only */
/* 128 bits that stand for a key of any length in a hash table. Starts as zeroes. */
#pragma once

#include <kscope/base.h>

struct digest {
	u64 low, high;
};

static inline u64 digest_fold(u64 word, u64 factor)
{
	__uint128_t product = (__uint128_t)word * factor;

	return (u64)product ^ (u64)(product >> 64);
}

static inline void digest_word(struct digest *digest, u64 word)
{
	digest->low = digest_fold(digest->low ^ word ^ 0x243f6a8885a308d3, 0x9e3779b97f4a7c15);
	digest->high = digest_fold(digest->high + word + 0x13198a2e03707344, 0xbf58476d1ce4e5b9);
}

static inline void digest_bytes(struct digest *digest, const void *bytes, size_t len)
{
	const char *at = bytes;
	u64 word;

	digest_word(digest, len);
	for (; len >= 8; at += 8, len -= 8) {
		memcpy(&word, at, 8);
		digest_word(digest, word);
	}
	for (word = 0; len; len--)
		word = word << 8 | (u8)*at++;
	digest_word(digest, word);
}

static inline void digest_string(struct digest *digest, const char *text)
{
	digest_bytes(digest, text, strlen(text));
}
