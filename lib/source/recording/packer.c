// SPDX-License-Identifier: GPL-2.0-only
#include "source/recording/packer.h"

#include <zlib.h>
#include <zstd.h>

#include "source/recording/frames.h"

/* The fastest that still codes entropy, which is most of what can be done for times. */
#define LEVEL 1

struct packer {
	ZSTD_CCtx *zstd;
	char block[64 * 1024];
};

struct packer *packer_new(void)
{
	struct packer *packer = NEW(struct packer);

	packer->zstd = ZSTD_createCCtx();
	ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_compressionLevel, LEVEL);
	ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_windowLog, BLOCK_WINDOW_BITS);
	return packer;
}

void packer_free(struct packer *packer)
{
	ZSTD_freeCCtx(packer->zstd);
	free(packer);
}

void packer_add(struct packer *packer, const struct writer *frames, enum packing packing,
		struct writer *blocks)
{
	static const ZSTD_EndDirective directives[] = {
		[PACK_HOLD] = ZSTD_e_continue, [PACK_FLUSH] = ZSTD_e_flush, [PACK_END] = ZSTD_e_end
	};
	ZSTD_inBuffer in = { frames->buf, frames->len };
	size_t left;

	do {
		ZSTD_outBuffer out = { packer->block, sizeof(packer->block) };
		struct stream_block head;

		left = ZSTD_compressStream2(packer->zstd, &out, &in, directives[packing]);
		/* With these parameters, only its memory can fail it. */
		if (ZSTD_isError(left))
			abort();
		head = (struct stream_block){ out.pos, crc32(0, out.dst, out.pos) };
		if (out.pos)
			stream_write(blocks, STREAM_BLOCK, &head, sizeof(head), out.dst, out.pos);
	} while (in.pos < in.size || (left && packing != PACK_HOLD));
}
