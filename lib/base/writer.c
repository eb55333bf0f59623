// SPDX-License-Identifier: GPL-2.0-only
#include "base/spool.h"

void writer_free(struct writer *writer)
{
	free(TAKE(writer->buf));
	writer->len = writer->cap = 0;
}

void writer_grow(struct writer *writer, size_t room)
{
	writer->cap = MAX(2 * writer->cap, writer->len + room + 256);
	writer->buf = xreallocarray(writer->buf, writer->cap, 1);
}

void writer_repeat(struct writer *writer, char c, size_t count)
{
	memset(writer_reserve(writer, count), c, count);
	writer->len += count;
}

void writer_u64(struct writer *writer, u64 value)
{
	writer_commit(writer, put_decimal(writer_reserve(writer, DIGITS_MAX), value));
}

void writer_s64(struct writer *writer, s64 value)
{
	if (value < 0)
		writer_char(writer, '-');
	writer_u64(writer, value < 0 ? -(u64)value : (u64)value);
}

void writer_vprintf(struct writer *writer, const char *format, va_list args)
{
	char *at = writer_reserve(writer, 128);
	size_t room = writer->cap - writer->len;
	va_list again;
	int len;

	va_copy(again, args);
	len = vsnprintf(at, room, format, args);
	if (len > 0 && (size_t)len >= room)
		vsnprintf(writer_reserve(writer, len), len + 1, format, again);
	va_end(again);
	writer->len += MAX(len, 0);
}

void writer_printf(struct writer *writer, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	writer_vprintf(writer, format, args);
	va_end(args);
}

const char *writer_text(struct writer *writer)
{
	*writer_reserve(writer, 1) = '\0';
	return writer->buf;
}

void writer_flush(struct writer *writer)
{
	struct spool_buffer buffer = { writer->buf, writer->len, writer->cap };

	if (!writer->spool || !writer->len)
		return;
	spool_submit(writer->spool, writer->fd, &buffer);
	writer->buf = buffer.bytes;
	writer->cap = buffer.cap;
	writer->flushed = true;
	writer->len = 0;
}

void writer_sync(struct writer *writer)
{
	writer_flush(writer);
	if (writer->spool)
		spool_sync(writer->spool);
}
