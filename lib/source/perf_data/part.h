/* SPDX-License-Identifier: GPL-2.0-only */
/* Cuts one file or pipe into records, with those of perf record -z unpacked in their place. */
#pragma once

#include "source/input.h"
#include "source/perf_data/bytes.h"
#include "source/perf_data/sorter.h"

/* What perf adds to the kernel's PERF_RECORD_*. */
enum {
	RECORD_ATTR = 64,
	RECORD_TRACING_DATA = 66,
	RECORD_BUILD_ID = 67,
	RECORD_FINISHED_ROUND = 68,
	RECORD_ID_INDEX = 69,
	RECORD_AUXTRACE = 71,
	RECORD_THREAD_MAP = 73,
	RECORD_CPU_MAP = 74,
	RECORD_STAT = 76,
	RECORD_EVENT_UPDATE = 78,
	RECORD_FEATURE = 80,
	RECORD_COMPRESSED = 81,
	RECORD_COMPRESSED2 = 83,
};

struct record {
	u32 type;
	u16 misc;
	struct bytes body; /* what follows its header */
	struct chunk *chunk;
};

static inline struct record record_at(char *start, bool swapped)
{
	struct bytes header = { start, start + sizeof(struct perf_event_header), swapped };
	struct record record = { .type = bytes_u32(&header) };

	record.misc = bytes_u16(&header);
	record.body = (struct bytes){ header.end, start + bytes_u16(&header), swapped };
	return record;
}

struct tape {
	struct chunk *chunk;
	size_t taken;
};

struct part {
	/* Set by whoever makes it. */
	struct input *input;
	struct sorter *sorter;
	int fd;		 /* a regular file; or -1 for the input's pipe */
	u64 offset, end; /* of what is still to be read */
	bool swapped;

	u64 newest_ns; /* for its user */
	bool ended;
	struct tape outer, inner;
	struct ZSTD_DCtx_s *zstd;
	struct bytes packed; /* what is left of a compressed record */
	bool pending;	     /* zstd may have more to give without that */
};

/* Returns 1 with a record, which lasts until the next call here; or 0 if it needs part_fill(). */
int part_next(struct part *part, struct record *record, struct error *err);
/* Reads or unpacks some more, or sets `ended`. */
int part_fill(struct part *part, struct error *err);
/* Appends to @out, or skips if that is NULL, the @len bytes that follow a record outside its size. */
int part_take_payload(struct part *part, u64 len, struct writer *out, struct error *err);
/* Where in the file the next record is. */
u64 part_position(const struct part *part);
/* Once it has ended: whether that was inside a record. */
bool part_is_torn(const struct part *part);
/* The descriptor stays open. */
void part_free(struct part *part);
