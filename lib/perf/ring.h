/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * One CPU's ring, read in place. The head and tail share a cache line with the CPU that is being
 * traced, so they are touched once a batch, never once a record.
 */
#pragma once

#include <linux/perf_event.h>

#include "perf/record.h"

struct perf_evsel;
struct perf_mmap;

struct ring_options {
	size_t size_bytes;
	size_t watermark_bytes;
	bool monotonic;
	bool whole_cpu;	   /* the caller has the privilege to watch a CPU, and needs it anyway */
	bool task_records; /* the ring itself reports forks, exits and changes of name */
};

struct ring {
	int cpu, fd;
	struct perf_evsel *owner;
	struct perf_mmap *map;
	const char *data;
	size_t size_bytes;

	/* released <= position <= head */
	u64 released, position, head;
	const struct perf_event_header *record; /* at `position`, after ring_peek() */
	u64 time_ns;				/* its place in a merge */
	u64 previous_ns;			/* the time of the record before it */
	bool was_full; /* it came close enough to drop something; for the reader to clear */
};

/* Events join with PERF_EVENT_IOC_SET_OUTPUT. -ENOBUFS means that a smaller ring might do. */
int ring_open(struct ring *ring, int cpu, const struct ring_options *options, struct error *err);
/* The second half of ring_open(), for any @fd with a ring's layout. */
int ring_map(struct ring *ring, int fd, size_t size_bytes);
void ring_close(struct ring *ring);

/* Sets what all events in one ring must agree on. */
void ring_init_attr(struct perf_event_attr *attr, bool monotonic);

/* Notices what the kernel has written since the last call, and returns the head. */
u64 ring_refresh(struct ring *ring);
/* Gives the space of the records that were read back to the kernel. */
void ring_release(struct ring *ring);

const struct perf_event_header *ring_wrapped_record(struct ring *ring);

/* Sets `record` and `time_ns`, unless the head was reached. */
static inline bool ring_peek(struct ring *ring)
{
	size_t offset = ring->position & (ring->size_bytes - 1);

	if (ring->position == ring->head)
		return false;
	ring->record = (const void *)(ring->data + offset);
	if (unlikely(offset + ring->record->size > ring->size_bytes))
		ring->record = ring_wrapped_record(ring);
	/* A loss is written when it ends, but matters from where it starts. */
	ring->time_ns = unlikely(ring->record->type == PERF_RECORD_LOST) ?
				ring->previous_ns :
				record_time_ns(ring->record);
	return true;
}

#define RING_RELEASE_BYTES (64 * 1024)

static inline void ring_advance(struct ring *ring)
{
	ring->previous_ns = ring->time_ns;
	ring->position += ring->record->size;
	if (unlikely(ring->position - ring->released >= RING_RELEASE_BYTES))
		ring_release(ring);
}
