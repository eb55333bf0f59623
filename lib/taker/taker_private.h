/* SPDX-License-Identifier: GPL-2.0-only */
/* Shared by the files of this folder. */
#pragma once

#include "taker/log.h"
#include "taker/taker.h"

struct span {
	u64 address;
	size_t offset, size; /* in `bytes` */
};

/* The pieces of one stack, as they arrive. */
struct copy {
	int cpu; /* negative while it is not in use */
	u32 lane, nr_pieces;
	VEC(u8) bytes;
	VEC(struct span) spans;
};

struct taker {
	struct machine *machine;
	char *refusal; /* if set, nothing below is */
	struct taker_bpf *skeleton;
	struct taker_constants constants;
	struct taker_log log;

	VEC(struct copy) copies;
	/* What the kernel's `sent` stands for. */
	struct sent_copy {
		u64 digest, position;
	} sent[TAKER_SENT_SLOTS];
	struct hash latest; /* of struct taken, by thread */
	u64 nr_messages;
	u64 lost_after[TAKER_CPU_SLOTS]; /* so many messages */
	struct unwind_trail trail;
};
