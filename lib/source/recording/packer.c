// SPDX-License-Identifier: GPL-2.0-only
#include "source/recording/packer.h"

#include <zlib.h>
#include <zstd.h>

#include "source/recording/frames.h"

/* The fastest that still codes entropy, which is most of what can be done for times. */
#define LEVEL 1

struct packer {
	struct outfile *file;
	ZSTD_CCtx *zstd;
	char block[64 * 1024];
};

struct packer *packer_new(struct outfile *file, const char *about)
{
	struct packer *packer = NEW(struct packer);

	packer->file = file;
	packer->zstd = ZSTD_createCCtx();
	ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_compressionLevel, LEVEL);
	ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_windowLog, BLOCK_WINDOW_BITS);
	stream_write_preamble(&file->out, STREAM_RECORDING);
	stream_write(&file->out, STREAM_SENDER, NULL, 0, about, strlen(about) + 1);
	return packer;
}

void packer_free(struct packer *packer)
{
	ZSTD_freeCCtx(packer->zstd);
	free(packer);
}

static void pack(struct packer *packer, ZSTD_inBuffer *in, ZSTD_EndDirective directive)
{
	size_t left;

	do {
		ZSTD_outBuffer out = { packer->block, sizeof(packer->block) };
		struct stream_block head;

		left = ZSTD_compressStream2(packer->zstd, &out, in, directive);
		if (ZSTD_isError(left)) {
			packer->file->error = -ENOMEM;
			return;
		}
		head = (struct stream_block){ out.pos, crc32(0, out.dst, out.pos) };
		if (out.pos)
			stream_write(&packer->file->out, STREAM_BLOCK, &head, sizeof(head), out.dst,
				     out.pos);
	} while (in->pos < in->size || (left && directive != ZSTD_e_continue));
}

void packer_add(struct packer *packer, const char *frames, size_t len, bool flush)
{
	pack(packer, &(ZSTD_inBuffer){ frames, len }, flush ? ZSTD_e_flush : ZSTD_e_continue);
}

void packer_end(struct packer *packer, u64 nr_samples)
{
	pack(packer, &(ZSTD_inBuffer){}, ZSTD_e_end);
	stream_write(&packer->file->out, STREAM_END, &nr_samples, sizeof(nr_samples), NULL, 0);
}
