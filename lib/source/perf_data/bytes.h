/* SPDX-License-Identifier: GPL-2.0-only */
/* A cursor over untrusted bytes of either order. Past the end it gives zeroes, and notes that. */
#pragma once

#include <byteswap.h>

#include <kscope/base.h>

struct bytes {
	char *at, *end;
	bool swapped, overran;
};

static inline size_t bytes_left(const struct bytes *bytes)
{
	return bytes->end - bytes->at;
}

/* NULL if there are not so many. */
static inline char *bytes_take(struct bytes *bytes, u64 len)
{
	char *start = bytes->at;

	if (unlikely(len > bytes_left(bytes))) {
		bytes->at = bytes->end;
		bytes->overran = true;
		return NULL;
	}
	bytes->at += len;
	return start;
}

static inline void *bytes_take_array(struct bytes *bytes, u64 count, size_t size)
{
	return bytes_take(bytes, count > UINT32_MAX ? UINT64_MAX : count * size);
}

#define DEFINE_TAKE(bits)                                                      \
	static inline u##bits bytes_u##bits(struct bytes *bytes)               \
	{                                                                      \
		const char *start = bytes_take(bytes, sizeof(u##bits));        \
		u##bits value = 0;                                             \
                                                                               \
		if (likely(start))                                             \
			memcpy(&value, start, sizeof(value));                  \
		return unlikely(bytes->swapped) ? bswap_##bits(value) : value; \
	}

DEFINE_TAKE(16)
DEFINE_TAKE(32)
DEFINE_TAKE(64)

/* A cursor over the next @len bytes. */
static inline struct bytes bytes_part(struct bytes *bytes, u64 len)
{
	char *start = bytes_take(bytes, len);

	return (struct bytes){ start ?: bytes->end, bytes->at, bytes->swapped, !start };
}

/* Up to a NUL, which it also takes. Never NULL. */
static inline const char *bytes_text(struct bytes *bytes)
{
	size_t len = bytes->at ? strnlen(bytes->at, bytes_left(bytes)) : 0;

	return bytes_take(bytes, len + 1) ?: "";
}

/* A length, and then so many bytes of text and padding. */
static inline const char *bytes_string(struct bytes *bytes)
{
	struct bytes padded = bytes_part(bytes, bytes_u32(bytes));

	return bytes_text(&padded);
}
