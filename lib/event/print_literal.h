/* SPDX-License-Identifier: GPL-2.0-only */
/* Text that is prepared once and written on every line. */
#pragma once

#include "base/writer.h"

#define LITERAL_CHUNK 16

/* Call it once @literal is complete: it makes the last chunk safe to read. */
static inline void print_literal_seal(struct writer *literal)
{
	memset(writer_reserve(literal, LITERAL_CHUNK), 0, LITERAL_CHUNK);
}

/* Copies whole chunks, which for a few bytes is much cheaper than a call of memcpy(). */
static inline char *print_literal(struct writer *out, const struct writer *literal)
{
	const char *from = literal->buf;
	size_t len = literal->len, done = 0;
	char *at = writer_reserve(out, len + LITERAL_CHUNK);

	do {
		memcpy(at + done, from + done, LITERAL_CHUNK);
		done += LITERAL_CHUNK;
	} while (done < len);
	writer_commit(out, at + len);
	return at;
}
