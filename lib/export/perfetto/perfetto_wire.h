/* SPDX-License-Identifier: GPL-2.0-only */
/* Protobuf's wire format, written in one pass: protobuf-c would size and walk each event twice. */
#pragma once

#include "base/varint.h"

enum wire_type { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2 };

/* The members of TrackEvent, and its types. */
enum { EVENT_TYPE = 9, EVENT_TRACK = 11, EVENT_NAME = 23, EVENT_INTEGER = 30, EVENT_DOUBLE = 44 };
enum track_event_type { SLICE_BEGIN = 1, SLICE_END, INSTANT, COUNTER };

/* The members of TracePacket. */
enum {
	PACKET_FTRACE_EVENTS = 1,
	PACKET_PROCESS_TREE = 2,
	PACKET_CLOCK_SNAPSHOT = 6,
	PACKET_SYS_STATS = 7,
	PACKET_TIMESTAMP = 8,
	PACKET_SEQUENCE_ID = 10,
	PACKET_TRACK_EVENT = 11,
	PACKET_INTERNED_DATA = 12,
	PACKET_SEQUENCE_FLAGS = 13,
	PACKET_SYSTEM_INFO = 45,
	PACKET_DEFAULTS = 59,
	PACKET_TRACK_DESCRIPTOR = 60,
	PACKET_PERF_SAMPLE = 66,
	PACKET_TRUSTED_PID = 79,
};

enum { SEQUENCE_MAIN = 1, SEQUENCE_TICKS, SEQUENCE_HITS };
enum { STATE_CLEARED = 1, STATE_NEEDED = 2 };

static inline char *put_tag(char *at, u32 field, enum wire_type type)
{
	return put_varint(at, field << 3 | type);
}

/* A negative number of any width is extended to 64 bits. */
static inline void wire_number(struct writer *out, u32 field, u64 value)
{
	char *at = writer_reserve(out, 2 * VARINT_MAX_BYTES);

	writer_commit(out, put_varint(put_tag(at, field, WIRE_VARINT), value));
}

static inline void wire_double(struct writer *out, u32 field, double value)
{
	writer_commit(out, put_tag(writer_reserve(out, VARINT_MAX_BYTES), field, WIRE_FIXED64));
	writer_bytes(out, &value, sizeof(value));
}

/* Opens a message or string. Pass the result to wire_end(). */
static inline size_t wire_begin(struct writer *out, u32 field)
{
	writer_commit(out, put_tag(writer_reserve(out, VARINT_MAX_BYTES), field, WIRE_BYTES) + 1);
	return out->len;
}

/* One byte was left for the length, which is enough for nearly every event. */
static inline void wire_end(struct writer *out, size_t start)
{
	size_t len = out->len - start;

	if (unlikely(len >= 0x80)) {
		size_t extra = (63 - __builtin_clzll(len)) / 7;

		writer_reserve(out, extra);
		memmove(out->buf + start + extra, out->buf + start, len);
		out->len += extra;
	}
	put_varint(out->buf + start - 1, len);
}

static inline void wire_bytes(struct writer *out, u32 field, const void *bytes, size_t len)
{
	char *at = writer_reserve(out, 2 * VARINT_MAX_BYTES);

	writer_commit(out, put_varint(put_tag(at, field, WIRE_BYTES), len));
	writer_bytes(out, bytes, len);
}

/* Up to a NUL or @max_len. Strings must be UTF-8, and Perfetto's shell prints them as they are. */
static inline void wire_text(struct writer *out, u32 field, const char *text, size_t max_len)
{
	size_t start = wire_begin(out, field), len = 0;
	char *at = writer_reserve(out, max_len);

	for (; len < max_len && text[len] >= ' ' && text[len] <= '~'; len++)
		at[len] = text[len];
	if (likely(len == max_len || !text[len]))
		out->len += len;
	else
		write_escaped(out, text, strnlen(text, max_len));
	wire_end(out, start);
}

static inline void wire_string(struct writer *out, u32 field, const char *text)
{
	wire_text(out, field, text, strlen(text));
}

static inline size_t packet_begin(struct writer *out, u32 sequence)
{
	size_t start = wire_begin(out, 1);

	wire_number(out, PACKET_SEQUENCE_ID, sequence);
	return start;
}
