/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A thread that does the write() calls, in the order submitted, so that a slow reader does not
 * stall the rings. The submitter should hold back while the spool is congested, at half of
 * SPOOL_DEPTH buffers; once all are in use it has to wait, until wait_is_abandoned().
 */
#pragma once

#include <kscope/base.h>

#define SPOOL_DEPTH 256

struct spool;

struct spool_buffer {
	char *bytes;
	size_t len, cap;
};

struct spool *spool_new(void);
/* Writes what is left first. */
void spool_free(struct spool *spool);

/* Takes @buffer's bytes, and leaves an empty buffer in their place. */
void spool_submit(struct spool *spool, int fd, struct spool_buffer *buffer);
void spool_sync(struct spool *spool);
bool spool_congested(struct spool *spool);

/* The negative errno of the first failed write, stderr's aside; -ETIMEDOUT after giving up. */
int spool_error(struct spool *spool);
/* The id of the thread that writes. */
pid_t spool_tid(const struct spool *spool);
