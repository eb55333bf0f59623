/* SPDX-License-Identifier: GPL-2.0-only */
/* Packs frames into one zstd stream, and cuts that into blocks. */
#pragma once

#include <kscope/base.h>

struct packer;

enum packing {
	PACK_HOLD,  /* some may be held back */
	PACK_FLUSH, /* all can be read from the blocks so far */
	PACK_END,   /* likewise, and the next blocks can be read without these */
};

struct packer *packer_new(void);
void packer_free(struct packer *packer);

void packer_add(struct packer *packer, const struct writer *frames, enum packing packing,
		struct writer *blocks);
