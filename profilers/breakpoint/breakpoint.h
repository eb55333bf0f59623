/* SPDX-License-Identifier: GPL-2.0-only */
/* Shared by the files of the breakpoint profiler. */
#pragma once

#include <linux/hw_breakpoint.h>

#include <kscope/memory.h>
#include <kscope/monitor.h>

#define MAX_WATCHES 4

/* One argument. */
struct watched {
	u64 address, len;
	u32 type;	 /* HW_BREAKPOINT_* */
	bool of_process; /* it was given as one of the target's symbols */
	char label[32];	 /* 0xADDR/LEN:TYPE */

	/* Its bytes as the writes so far have left them. */
	bool sees_all_writes;
	u8 bytes[sizeof(u64)];
	u8 known;	  /* a bit for each */
	pid_t pid;	  /* whose memory that is; 0 for the kernel's */
	u64 loss_ends_ns; /* writes are being lost until then */
};

/* The code that a hit stopped at. */
struct site {
	bool decoded;
	struct store store; /* the instruction before */
};

/* What is known of one write. It is the sample's record, so recordings hold it. */
struct written {
	u64 data, old, address;
	u8 has_data, has_old;
	char bytes[48], text[102]; /* of the instruction; empty if it was not decoded */
};

struct writes {
	struct store_decoder *decoder;
	struct kcore *kcore; /* NULL if it cannot be read */
	bool kcore_tried;
	struct hash sites; /* by the stack of that one frame, so the table of stacks bounds it */
};

static inline bool in_kernel(u64 address)
{
	return (s64)address < 0;
}

/* places.c */
int watched_parse(struct prof_dev *dev, const char *word, struct watched *watched,
		  struct error *err);

/* writes.c */
void writes_follow(struct prof_dev *dev, struct writes *writes, struct watched *watched,
		   const struct sample *sample, struct written *written);
