/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Writes a recording's file. Its frames make one zstd stream, which is cut into blocks. After a
 * flush, all that came before can be read, whatever becomes of kscope.
 */
#pragma once

#include "export/outfile.h"

struct packer;

/* Writes the preamble and @about. It does not own @file. */
struct packer *packer_new(struct outfile *file, const char *about);
void packer_free(struct packer *packer);
DEFINE_CLEANUP(struct packer *, packer_free)

/* Some may be held back until a @flush. The file's `out` gets the rest. */
void packer_add(struct packer *packer, const char *frames, size_t len, bool flush);
void packer_end(struct packer *packer, u64 nr_samples);
