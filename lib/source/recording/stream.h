/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The bytes of push= and of recordings; Documentation/recordings.md defines them. Files
 * in this format are kept, so a frame may grow at its end, and nothing in it may move.
 */
#pragma once

#include <kscope/machine.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the stream is little-endian");

/* The major version. */
enum stream_version { STREAM_PUSHED = 1, STREAM_RECORDING };

#define STREAM_PREAMBLE_BYTES 16
#define STREAM_FRAME_MAX_BYTES (128 * 1024)
#define STREAM_EVENTS_MAX 4096
#define STREAM_CPUS_MAX 8192

enum stream_type {
	STREAM_SENDER = 1,
	STREAM_EVENT,
	STREAM_SAMPLE,
	STREAM_LOSS,
	STREAM_PROGRESS,
	STREAM_END,
	/* In a recording; see frames.h. */
	STREAM_BLOCK,
	STREAM_HITS,
	STREAM_TASK,
	STREAM_FACT,
	STREAM_STACKS,
	STREAM_CLOCK,
	STREAM_TICK,
	STREAM_GAP,
	STREAM_INTERVALS,
	NR_STREAM_TYPES,
};

struct stream_frame {
	u32 size; /* with this header; a multiple of 8 */
	u16 type;
	u16 head_size; /* this header and the numbers after it; the rest is text or a record */
};

struct stream_sample {
	u64 stamp, wall_ns, period;
	s32 pid, tid;
	u32 cpu;
	u16 event; /* counts the STREAM_EVENT frames from 0 */
	u16 record_size;
	char comm[COMM_BYTES];
};

struct stream_loss {
	u64 from_stamp, to_stamp, count;
	/* Only in a recording. */
	u32 cpu_number; /* counted from 1; 0 for any */
	u32 device;
	u64 cpu_total;
};

#define STREAM_PUSHED_LOSS_BYTES offsetof(struct stream_loss, cpu_number)

/* One frame, checked. `data` points into the bytes that were parsed. */
struct stream_item {
	enum stream_type type; /* 0 for what there is no need to look at */
	union {
		struct stream_sample sample;
		struct stream_loss loss;
		u64 stamp;	/* STREAM_PROGRESS: nothing older will follow */
		u64 nr_samples; /* STREAM_END */
	};
	const char *data; /* a sample's record, or text that ends in a NUL */
	const char *head;
	size_t head_size, data_size;
};

/* Copies the item's numbers. Those that its writer did not have yet are 0. */
static inline void stream_head(const struct stream_item *item, void *head, size_t size)
{
	memset(head, 0, size);
	memcpy(head, item->head, MIN(size, item->head_size));
}

/* Starts as zeroes, but for the first member. */
struct stream_parser {
	bool takes_recordings;
	enum stream_version version;
	u64 offset; /* of the next frame */
	u64 nr_samples;
	u32 nr_events;
	bool introduced; /* every event has been described */
	bool ended;
};

/*
 * Parses what starts at @bytes, which need not be aligned. Returns how many it took, 0 if it needs
 * more, or -EBADMSG. It depends on nothing but its arguments.
 */
ssize_t stream_parse(struct stream_parser *parser, const char *bytes, size_t len,
		     struct stream_item *item, struct error *err);
/* Likewise, for what a block held. */
ssize_t stream_parse_unpacked(struct stream_parser *parser, const char *bytes, size_t len,
			      struct stream_item *item, struct error *err);
/* Whether a stream could begin with these. */
bool stream_recognizes(const char *bytes, size_t len);
/* Says why a stream cannot end here, with @left bytes unparsed; or returns 0. */
int stream_check_end(const struct stream_parser *parser, size_t left, struct error *err);

void stream_write_preamble(struct writer *out, enum stream_version version);
/* @head_size is a multiple of 8, and the frame has to fit STREAM_FRAME_MAX_BYTES. */
static inline void stream_write(struct writer *out, enum stream_type type, const void *head,
				size_t head_size, const void *data, size_t data_size)
{
	size_t data_offset = sizeof(struct stream_frame) + head_size;
	struct stream_frame frame = { roundup(data_offset + data_size, 8), type, data_offset };
	char *at = writer_reserve(out, frame.size);

	memset(at + frame.size - 8, 0, 8);
	memcpy(at, &frame, sizeof(frame));
	if (head_size)
		memcpy(at + sizeof(frame), head, head_size);
	if (data_size)
		memcpy(at + data_offset, data, data_size);
	out->len += frame.size;
}
