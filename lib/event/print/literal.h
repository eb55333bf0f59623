/* SPDX-License-Identifier: GPL-2.0-only */
/* Text that is prepared once and written on every line. */
#pragma once

#include <kscope/base.h>

#define LITERAL_CHUNK 16

/* Call it once @literal is complete: it makes the last chunk safe to read. */
static inline void print_literal_seal(struct writer *literal)
{
	memset(writer_reserve(literal, LITERAL_CHUNK), 0, LITERAL_CHUNK);
}

/*
 * Copies whole chunks, which for a few bytes is much cheaper than a call of memcpy(), and so may
 * scribble on LITERAL_CHUNK bytes beyond the end that it returns.
 */
static inline char *spill_literal(char *at, const struct writer *literal)
{
	const char *from = literal->buf;
	size_t len = literal->len;

	memcpy(at, from, LITERAL_CHUNK);
	for (size_t done = LITERAL_CHUNK; done < len; done += LITERAL_CHUNK)
		memcpy(at + done, from + done, LITERAL_CHUNK);
	return at + len;
}

/* Returns where it starts in @out. */
static inline char *print_literal(struct writer *out, const struct writer *literal)
{
	char *at = writer_reserve(out, literal->len + LITERAL_CHUNK);

	writer_commit(out, spill_literal(at, literal));
	return at;
}
