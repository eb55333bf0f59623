/* SPDX-License-Identifier: GPL-2.0-only */
/* The stream to one receiver, and the queue that keeps it from ever stalling the sender. */
#pragma once

#include "source/recording/stream.h"

/* A quarter of a second of back-to-back system calls. Only what is in use is allocated. */
#define OUTBOX_MAX_BYTES (32 << 20)

struct outbox {
	char *name;
	int fd;
	int error; /* a negative errno, once a write has failed */

	struct writer queue;
	size_t frame; /* where the first frame starts that is not wholly written */
	size_t written, write_at;

	u64 nr_samples, missed;
	struct stream_loss untold;
};

/* Takes over @fd. @greeting is the preamble and the descriptions. */
struct outbox *outbox_new(const char *name, int fd, const struct writer *greeting);
void outbox_free(struct outbox *outbox);

void outbox_add_sample(struct outbox *outbox, const struct stream_sample *sample,
		       const void *record);
void outbox_add_loss(struct outbox *outbox, const struct stream_loss *loss);
void outbox_add_progress(struct outbox *outbox, u64 stamp);
void outbox_add_end(struct outbox *outbox);

/* Writes what the receiver has room for. */
void outbox_write(struct outbox *outbox);
/* The samples that did not fit, and those that are still queued. */
u64 outbox_unsent(const struct outbox *outbox);

static inline bool outbox_is_empty(const struct outbox *outbox)
{
	return outbox->written == outbox->queue.len;
}
