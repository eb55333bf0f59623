/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The buffered writer. All zeroes is a string builder; with a spool it is an output stream.
 * Bytes leave only in the flush calls, so a caller may patch what it wrote, or take it back by
 * lowering `len`, and a line is never torn.
 */
#pragma once

#include <stdarg.h>

#include "base/util.h"

struct spool;

struct writer {
	char *buf;
	size_t len, cap;
	struct spool *spool;
	int fd;
	bool flushed; /* some bytes have gone to the spool */
};

#define WRITER_BATCH_BYTES (128 * 1024)

void writer_free(struct writer *writer);
void writer_grow(struct writer *writer, size_t room);

/* Room for @size bytes. Fill it, then pass the end of what was filled to writer_commit(). */
static inline char *writer_reserve(struct writer *writer, size_t size)
{
	if (unlikely(writer->cap - writer->len <= size))
		writer_grow(writer, size);
	return writer->buf + writer->len;
}

static inline void writer_commit(struct writer *writer, const char *end)
{
	writer->len = end - writer->buf;
}

static inline void writer_bytes(struct writer *writer, const void *bytes, size_t size)
{
	memcpy(writer_reserve(writer, size), bytes, size);
	writer->len += size;
}

static inline void writer_string(struct writer *writer, const char *text)
{
	writer_bytes(writer, text, strlen(text));
}

static inline void writer_char(struct writer *writer, char c)
{
	*writer_reserve(writer, 1) = c;
	writer->len++;
}

void writer_repeat(struct writer *writer, char c, size_t count);
void writer_u64(struct writer *writer, u64 value);
void writer_s64(struct writer *writer, s64 value);
__printf(2, 3) void writer_printf(struct writer *writer, const char *format, ...);
__printf(2, 0) void writer_vprintf(struct writer *writer, const char *format, va_list args);

/* The buffered bytes as a C string, valid until the next write. */
const char *writer_text(struct writer *writer);

/* Passes the buffered bytes to the spool, if there is one. */
void writer_flush(struct writer *writer);
/* Likewise, and waits until they are written. Call it before another process writes to `fd`. */
void writer_sync(struct writer *writer);

/* For the end of each line on a hot path. */
static inline void writer_flush_if_full(struct writer *writer)
{
	if (unlikely(writer->len >= WRITER_BATCH_BYTES))
		writer_flush(writer);
}
