/* SPDX-License-Identifier: GPL-2.0-only */
/* Numbers in seven bits a byte, lowest first, as protobuf has them. */
#pragma once

#include <kscope/base.h>

#define VARINT_MAX_BYTES 10UL

static inline char *put_varint(char *at, u64 value)
{
	for (; value >= 0x80; value >>= 7)
		*at++ = (char)(value | 0x80);
	*at++ = (char)value;
	return at;
}

static inline void write_varint(struct writer *out, u64 value)
{
	writer_commit(out, put_varint(writer_reserve(out, VARINT_MAX_BYTES), value));
}

/* Advances *@at. False if the number is too long, or is cut short by @end. */
static inline bool take_varint(const u8 **at, const u8 *end, u64 *value)
{
	*value = 0;
	for (unsigned int shift = 0; *at < end && shift < 64; shift += 7) {
		u8 byte = *(*at)++;

		*value |= (u64)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return true;
	}
	return false;
}
