/* SPDX-License-Identifier: GPL-2.0-only */
/* Static probes, which a program lists in its .note.stapsdt section. */
#pragma once

#include "base/vec.h"

struct usdt_probe {
	u64 file_offset;
	u64 semaphore_offset; /* in the file; 0 if it has none */
	string_vec
		operands; /* for tracefs, such as "%di" or "-8(%bp)"; "" if it has no such form */
};

typedef VEC(struct usdt_probe) usdt_vec;

/* Appends each place where the file has this probe. Takes a file that is not ELF as having none. */
void usdt_find(const char *path, const char *provider, const char *name, usdt_vec *probes);
void usdt_vec_free(usdt_vec *probes);
