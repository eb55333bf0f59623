// SPDX-License-Identifier: GPL-2.0-only
#include "source/perf_data/part.h"

#include <zstd.h>

#define HEADER_BYTES sizeof(struct perf_event_header)

static size_t tape_left(const struct tape *tape)
{
	return tape->chunk ? tape->chunk->len - tape->taken : 0;
}

/* Returns where more bytes go. A full chunk hands its last, partial record on to a new one. */
static char *make_room(struct part *part, struct tape *tape, size_t *room)
{
	struct chunk *old = tape->chunk;

	if (!old || CHUNK_BYTES - tape->taken <= UINT16_MAX) {
		size_t left = tape_left(tape);

		tape->chunk = sorter_get_chunk(part->sorter);
		tape->chunk->len = left;
		if (left)
			memcpy(tape->chunk->bytes, old->bytes + tape->taken, left);
		tape->taken = 0;
		sorter_put_chunk(part->sorter, old);
	}
	*room = CHUNK_BYTES - tape->chunk->len;
	return tape->chunk->bytes + tape->chunk->len;
}

static ssize_t read_pipe(struct input *input, char *to, size_t room, struct error *err)
{
	ssize_t len = input_fill(input, 1, err);

	if (len <= 0)
		return len;
	len = MIN((size_t)len, room);
	memcpy(to, input_peek(input), len);
	input_skip(input, len);
	return len;
}

static int read_more(struct part *part, struct error *err)
{
	size_t room;
	char *to = make_room(part, &part->outer, &room);
	ssize_t len;

	room = MIN(room, part->end - part->offset);
	len = part->fd < 0 ? read_pipe(part->input, to, room, err) :
			     pread(part->fd, to, room, (off_t)part->offset);
	if (len < 0)
		return part->fd < 0 ? (int)len : error_system(err, -errno, "%m");
	part->outer.chunk->len += len;
	part->offset += len;
	part->ended = !len;
	return 0;
}

static int unpack_more(struct part *part, struct error *err)
{
	ZSTD_inBuffer in = { part->packed.at, bytes_left(&part->packed) };
	ZSTD_outBuffer out = {};
	size_t r;

	part->zstd = part->zstd ?: ZSTD_createDCtx();
	out.dst = make_room(part, &part->inner, &out.size);
	r = ZSTD_decompressStream(part->zstd, &out, &in);
	if (ZSTD_isError(r))
		return input_damaged(err, "a record cannot be unpacked: %s", ZSTD_getErrorName(r));
	part->inner.chunk->len += out.pos;
	part->packed.at += in.pos;
	part->pending = out.pos == out.size;
	return 0;
}

static bool is_unpacking(const struct part *part)
{
	return part->pending || part->packed.at != part->packed.end;
}

int part_fill(struct part *part, struct error *err)
{
	return is_unpacking(part) ? unpack_more(part, err) : read_more(part, err);
}

static inline int cut_record(struct part *part, struct tape *tape, struct record *record,
			     struct error *err)
{
	size_t left = tape_left(tape), size;
	char *start;

	if (left < HEADER_BYTES)
		return 0;
	start = tape->chunk->bytes + tape->taken;
	*record = record_at(start, part->swapped);
	record->chunk = tape->chunk;
	size = record->body.end - start;
	if (unlikely(size < HEADER_BYTES)) {
		/* A machine that crashes may leave a file's last pages unwritten. */
		part->ended = !size && !record->type && part->end == INT64_MAX;
		return part->ended ? 0 : input_damaged(err, "a record has a size of %zu", size);
	}
	if (size > left)
		return 0;
	tape->taken += size;
	return 1;
}

int part_next(struct part *part, struct record *record, struct error *err)
{
	int r = cut_record(part, &part->inner, record, err);

	if (r > 0 && (record->type == RECORD_TRACING_DATA || record->type == RECORD_AUXTRACE))
		return input_damaged(err, "a record with a payload is compressed");
	if (r || part->ended || is_unpacking(part))
		return r;
	while ((r = cut_record(part, &part->outer, record, err)) > 0) {
		if (likely(record->type != RECORD_COMPRESSED && record->type != RECORD_COMPRESSED2))
			return 1;
		part->packed = record->type == RECORD_COMPRESSED ?
				       record->body :
				       bytes_part(&record->body, bytes_u64(&record->body));
		if (part->packed.overran)
			return input_damaged(err, "compressed data overruns its record");
		if (is_unpacking(part))
			return 0;
	}
	return r;
}

int part_take_payload(struct part *part, u64 len, struct writer *out, struct error *err)
{
	struct tape *tape = &part->outer;
	int r = 0;

	while (r == 0 && len && !part->ended) {
		size_t some = MIN(len, tape_left(tape));

		if (out && some)
			writer_bytes(out, tape->chunk->bytes + tape->taken, some);
		tape->taken += some;
		len -= some;
		/* Gigabytes of it need not be read. */
		if (!out && part->fd >= 0 && part->end < INT64_MAX &&
		    len <= part->end - part->offset) {
			part->offset += len;
			return 0;
		}
		r = len ? read_more(part, err) : 0;
	}
	part->pending |= len > 0;
	return r;
}

u64 part_position(const struct part *part)
{
	return part->offset - tape_left(&part->outer);
}

bool part_is_torn(const struct part *part)
{
	return tape_left(&part->outer) || tape_left(&part->inner) || part->pending;
}

void part_free(struct part *part)
{
	sorter_put_chunk(part->sorter, TAKE(part->outer.chunk));
	sorter_put_chunk(part->sorter, TAKE(part->inner.chunk));
	ZSTD_freeDCtx(TAKE(part->zstd));
}
