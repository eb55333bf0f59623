/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The flight recorder's memory: the newest frames of a recording, packed in segments that each stand
 * alone. What a dropped segment said of events, tasks and stacks is kept, to begin each file with.
 */
#pragma once

#include <kscope/base.h>

struct backlog;

struct backlog *backlog_new(u64 span_ns, size_t max_bytes);
void backlog_free(struct backlog *backlog);

/* Whole @frames, with @nr_samples hits. None is of a later time than @now_ns. */
void backlog_add(struct backlog *backlog, const struct writer *frames, u64 nr_samples, u64 now_ns);
/* Drops what no span that ends at @end_ns or later needs, and what there is no room for. */
void backlog_trim(struct backlog *backlog, u64 end_ns);

/*
 * Appends the blocks and the end of a recording of the span until @end_ns, to @out, and calls @flush
 * now and then. Returns false if the memory did not hold all of the span.
 */
bool backlog_write(const struct backlog *backlog, u64 end_ns, struct writer *out,
		   void (*flush)(void *arg), void *arg);
