// SPDX-License-Identifier: GPL-2.0-only
#include "source/recording/unpacker.h"

#include <inttypes.h>
#include <zlib.h>
#include <zstd.h>

#include "source/recording/frames.h"

#define PLAIN_BYTES (128 * 1024)

static int unpack(struct unpacker *unpacker, struct error *err)
{
	struct writer *plain = &unpacker->plain;
	ZSTD_inBuffer in = { unpacker->packed, unpacker->packed_len };
	ZSTD_outBuffer out;
	size_t r;

	plain->len -= unpacker->taken;
	if (plain->len)
		memmove(plain->buf, plain->buf + unpacker->taken, plain->len);
	unpacker->taken = 0;
	out = (ZSTD_outBuffer){ writer_reserve(plain, PLAIN_BYTES), PLAIN_BYTES };
	r = ZSTD_decompressStream(unpacker->zstd, &out, &in);
	if (ZSTD_isError(r))
		return input_damaged(err, "a block cannot be unpacked: %s", ZSTD_getErrorName(r));
	plain->len += out.pos;
	unpacker->packed += in.pos;
	unpacker->packed_len -= in.pos;
	unpacker->pending = out.pos == out.size;
	return 0;
}

static int take_block(struct unpacker *unpacker, const struct stream_item *item, struct error *err)
{
	struct stream_block head;

	stream_head(item, &head, sizeof(head));
	if (head.size > item->data_size ||
	    crc32(0, (const Bytef *)item->data, head.size) != head.crc32)
		return input_damaged(err, "a block does not match its checksum");
	if (!unpacker->zstd) {
		unpacker->zstd = ZSTD_createDCtx();
		ZSTD_DCtx_setParameter(unpacker->zstd, ZSTD_d_windowLogMax, BLOCK_WINDOW_MAX_BITS);
	}
	unpacker->packed = item->data;
	unpacker->packed_len = head.size;
	return 0;
}

/* A machine that crashes may leave a file's last pages unwritten. */
static bool is_unwritten(const struct input *input)
{
	static const struct stream_frame zeroes;

	return input->offset && input_available(input) >= sizeof(zeroes) &&
	       !memcmp(input_peek(input), &zeroes, sizeof(zeroes));
}

static int next_outer(struct unpacker *unpacker, struct input *input, struct stream_item *item,
		      struct error *err)
{
	while (unpacker->parser.ended || !is_unwritten(input)) {
		size_t had = input_available(input);
		ssize_t len = stream_parse(&unpacker->parser, input_peek(input), had, item, err);

		if (len > 0)
			input_skip(input, len);
		if (len)
			return len < 0 ? (int)len : 1;
		len = input_fill(input, had + 1, err);
		if (len < 0 || (size_t)len == had)
			return MIN(len, 0);
	}
	return 0;
}

int unpacker_next(struct unpacker *unpacker, struct input *input, struct stream_item *item,
		  struct error *err)
{
	size_t left = unpacker->plain.len - unpacker->taken;
	ssize_t r = left ? stream_parse_unpacked(&unpacker->parser,
						 unpacker->plain.buf + unpacker->taken, left, item,
						 err) :
			   0;

	if (r > 0) {
		unpacker->taken += r;
		return 1;
	}
	if (r == 0 && (unpacker->packed_len || unpacker->pending)) {
		r = unpack(unpacker, err);
	} else if (r == 0) {
		r = next_outer(unpacker, input, item, err);
		if (r <= 0 || (item->type != STREAM_BLOCK && (!item->type || !left)))
			return (int)r;
		r = item->type == STREAM_BLOCK ? take_block(unpacker, item, err) :
						 input_damaged(err, "a block ends inside a frame");
	}
	if (r < 0)
		error_prefix(err, "before byte %" PRIu64, input->offset);
	item->type = 0;
	return r < 0 ? (int)r : 1;
}

bool unpacker_has_more(const struct unpacker *unpacker, const struct input *input)
{
	return input->seekable || unpacker->packed_len || unpacker->pending ||
	       unpacker->taken < unpacker->plain.len || input_available(input);
}

void unpacker_free(struct unpacker *unpacker)
{
	ZSTD_freeDCtx(unpacker->zstd);
	writer_free(&unpacker->plain);
	*unpacker = (struct unpacker){};
}
