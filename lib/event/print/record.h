/* SPDX-License-Identifier: GPL-2.0-only */
/* Reading a record by the fields of its format. */
#pragma once

#include <event-parse.h>

#include <kscope/base.h>

struct print_bytes {
	const char *at;
	size_t len;
};

static inline bool is_integer_size(unsigned int size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

/* A record is only 4-byte aligned. */
#define LOAD_UNALIGNED(type, at)                       \
	({                                             \
		type loaded_;                          \
		memcpy(&loaded_, at, sizeof(loaded_)); \
		loaded_;                               \
	})

static inline u64 print_load(const char *at, unsigned int size)
{
	if (size == 8)
		return LOAD_UNALIGNED(u64, at);
	if (size == 4)
		return LOAD_UNALIGNED(u32, at);
	return size == 2 ? LOAD_UNALIGNED(u16, at) : (u8)*at;
}

/* Finds the bytes of @field, or its data if it is dynamic. False if they are not all in @record. */
static inline bool print_locate(const struct tep_format_field *field, struct print_bytes record,
				struct print_bytes *bytes)
{
	size_t offset = field->offset, len = field->size;

	if (offset + len > record.len)
		return false;
	if (!len) {
		len = record.len - offset;
	} else if (field->flags & TEP_FIELD_IS_DYNAMIC) {
		u32 location = print_load(record.at + offset, len);

		offset = (location & 0xffff) +
			 (field->flags & TEP_FIELD_IS_RELATIVE ? offset + len : 0);
		len = location >> 16;
		if (offset + len > record.len)
			return false;
	}
	*bytes = (struct print_bytes){ record.at + offset, len };
	return true;
}
