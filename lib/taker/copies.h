/* SPDX-License-Identifier: GPL-2.0-only */
/* Puts copies of stacks together from their pieces. Each lane of each CPU has one under way at most. */
#pragma once

#include <kscope/base.h>

struct span {
	u64 address;
	size_t offset, size; /* in `bytes` */
};

struct copy {
	int cpu; /* negative while it is not in use */
	u32 lane, nr_pieces;
	VEC(u8) bytes;
	VEC(struct span) spans;
};

typedef VEC(struct copy) copy_vec;

void copies_free(copy_vec *copies);
/* @record is a struct taker_piece, and need not be aligned. Those after one that was lost are dropped. */
void copies_add_piece(copy_vec *copies, int cpu, const void *record);
/* Ends a lane's copy, which is valid until the next piece. NULL if it has none. */
const struct copy *copies_take(copy_vec *copies, int cpu, u32 lane);

bool copy_read(const struct copy *copy, u64 address, u64 *word);
