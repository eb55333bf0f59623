/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads one pulled stream from its socket, device or file, as fast as its items are taken. */
#pragma once

#include "base/loop.h"
#include "event/endpoint.h"
#include "source/recording/stream.h"

/* With this much unread, the sender has to wait or count a loss. */
#define INBOX_MAX_BYTES (4 << 20)

struct inbox {
	struct endpoint endpoint;
	struct loop *loop;
	void (*arrived)(struct inbox *inbox); /* bytes have, or their end */

	int fd;
	bool is_file;
	struct watch watch;
	bool at_end;
	int error; /* a negative errno, if that is what ended it */
	u64 heard_ns;

	struct writer bytes;
	size_t parsed;
	struct stream_parser parser;
};

enum { INBOX_WAIT, INBOX_ITEM, INBOX_ENDED };

/* Set the first three members, and the descriptor to -1. Close it even if this fails. */
int inbox_open(struct inbox *inbox, struct error *err);
/* Leaves it ready to be opened again. */
void inbox_close(struct inbox *inbox);

/* One of the above, or a negative errno. An item lasts until the next call. */
int inbox_next(struct inbox *inbox, struct stream_item *item, struct error *err);
