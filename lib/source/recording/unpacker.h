/* SPDX-License-Identifier: GPL-2.0-only */
/* The frames of a stream of either version, with those of its blocks in their place. */
#pragma once

#include "source/input.h"
#include "source/recording/stream.h"

/* Starts as zeroes. */
struct unpacker {
	struct stream_parser parser;
	struct ZSTD_DCtx_s *zstd;
	const char *packed; /* what is left of a block */
	size_t packed_len;
	bool pending; /* zstd may have more to give without that */
	struct writer plain;
	size_t taken;
};

/* Returns 1 with an item, which lasts until the next call; or 0 where the bytes end. */
int unpacker_next(struct unpacker *unpacker, struct input *input, struct stream_item *item,
		  struct error *err);
/* Whether that can be had without waiting for a pipe. */
bool unpacker_has_more(const struct unpacker *unpacker, const struct input *input);
void unpacker_free(struct unpacker *unpacker);
