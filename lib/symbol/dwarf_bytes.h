/* SPDX-License-Identifier: GPL-2.0-only */
/* Takes little-endian numbers from untrusted bytes. Past the end they are all zero. */
#pragma once

#include <kscope/base.h>

struct dwarf_bytes {
	const u8 *at;
	size_t len;
};

/* Empty unless all of it lies inside @bytes. */
static inline struct dwarf_bytes bytes_part(struct dwarf_bytes bytes, u64 offset, u64 len)
{
	if (!len || offset > bytes.len || len > bytes.len - offset)
		return (struct dwarf_bytes){};
	return (struct dwarf_bytes){ bytes.at + offset, len };
}

static inline struct dwarf_bytes bytes_from(struct dwarf_bytes bytes, u64 offset)
{
	return bytes_part(bytes, offset, bytes.len - offset);
}

static inline u64 bytes_take(struct dwarf_bytes *bytes, size_t size)
{
	u64 value = 0;

	if (size && size <= MIN(bytes->len, sizeof(value)))
		memcpy(&value, bytes->at, size);
	*bytes = bytes_from(*bytes, size);
	return value;
}

static inline u64 bytes_take_uleb(struct dwarf_bytes *bytes)
{
	u64 value = 0, byte = 0x80;

	for (int shift = 0; byte & 0x80 && shift < 64; shift += 7) {
		byte = bytes_take(bytes, 1);
		value |= (byte & 0x7f) << shift;
	}
	return value;
}

/* Number @index of an array of numbers of @size bytes. */
static inline u64 bytes_element(struct dwarf_bytes bytes, u64 index, size_t size)
{
	bytes = bytes_from(bytes, MIN(index, bytes.len) * size);
	return bytes_take(&bytes, size);
}
