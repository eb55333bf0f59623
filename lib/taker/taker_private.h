/* SPDX-License-Identifier: GPL-2.0-only */
/* Shared by the files of this folder. */
#pragma once

#include "taker/copies.h"
#include "taker/log.h"
#include "taker/taker.h"

struct taker {
	struct machine *machine;
	char *refusal; /* if set, nothing below is */
	struct taker_bpf *skeleton;
	struct taker_constants constants;
	struct taker_log log;

	copy_vec copies;
	/* What the kernel's `sent` stands for. */
	struct sent_copy {
		u64 digest, position;
	} sent[TAKER_SENT_SLOTS];
	struct hash latest; /* of struct taken, by thread */
	u64 nr_messages;
	u64 lost_after[TAKER_CPU_SLOTS]; /* so many messages */
	struct unwind_trail trail;
};
