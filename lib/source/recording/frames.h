/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A recording is the stream of push= with more types of frame, and most of them compressed.
 * Documentation/recordings.md defines them.
 *
 * recorder.c writes what a device is given, after its filters and with its stacks unwound. What the
 * run asked of the machine while it dealt with a sample or a tick is written before that, so a reader
 * has each answer by the time that it is asked again. packer.c compresses, and reader.c undoes both.
 */
#pragma once

#include <kscope/intervals.h>
#include "event/clock.h"
#include "event/stored.h"
#include "source/recording/stream.h"

#define ABOUT_VALUE_MAX_BYTES 4096

/* A window of 2 MB. A file that asks for more than 8 MB is refused. */
#define BLOCK_WINDOW_BITS 21
#define BLOCK_WINDOW_MAX_BITS 23

struct stream_block {
	u32 size, crc32; /* of its data */
};

/* Its data is a varint for each hit, zeroes up to a multiple of 8, and a row for each. */
struct stream_hits {
	u64 base_ns; /* each varint is the zigzagged step from the time before */
	u32 count, times_size;
};

enum hit_flags {
	HIT_LACKS_FLAGS = 1 << 0,
	HIT_COMPAT = 1 << 1,
	HIT_PULLED = 1 << 2,
	HIT_FOREIGN = 1 << 3,
	HIT_UNPINNED = 1 << 4,
	HIT_REMOTE = 1 << 5,
	HIT_CHAIN = 1 << 6,
	HIT_INHERITED = 1 << 7,
};

/* Then its parts, its record, and zeroes up to a multiple of 8. */
struct hit_row {
	u16 event, record_size, cpu, parts_size;
	s32 pid, tid;
	u32 stack;
	u16 flags;
	u8 kind, cpu_mode;
	u64 period, ip, cgroup;
};

/* What few hits have. */
enum hit_part_type {
	PART_ADDRESS = 1,
	PART_MEMORY, /* weight, data source, physical address */
	PART_COUNT,  /* count, counter id */
	PART_SENT,   /* stamp, wall time */
	PART_COMM,
	PART_REGISTERS,
	PART_USER_REGISTERS,
	PART_READING,
};

struct hit_part {
	u32 type, nr_words; /* of 8 bytes, which follow */
};

/* Its data is the name. */
struct stream_task {
	u64 time_ns;
	s32 pid, tid, parent_pid, parent_tid;
	u32 kind, reserved;
};

/* Its data is the name, a NUL and the answer. */
struct stream_fact {
	u64 id;
	u32 size;
	u8 lasting, answered;
	u16 reserved;
};

/* For STREAM_STACKS. */
struct stream_piece {
	u64 size;
};

struct stream_clock {
	u64 to_wall_ns, to_boot_ns, from_monotonic_ns, stamp_offset;
	u32 monotonic, nr_scales;
	struct clock_scale scales[NR_SCALES];
};

/* Its data is the text. */
struct stream_tick {
	u64 time_ns, number;
	u16 kind, device;
	u32 text_len;
};

/* Its data is two or three varints for each interval, zeroes up to a multiple of 8, and their rows. */
struct stream_intervals {
	u64 base_ns; /* the first varint is the zigzagged step from the end before */
	u64 settled_ns;
	u32 count, times_size;
	u32 row_size, reserved;
};

enum { ROW_TIMED = 1 << 0, ROW_THROTTLED = 1 << 1 };

struct interval_row {
	s32 pid, tid;
	u64 cgroup;
	s32 other;
	u32 stack;
	u16 cpu;
	s16 call;
	u8 state, start, end, depth;
	u8 sleep, blocked, object, waking;
	u32 flags;
};

/* descriptions.c: the text of STREAM_SENDER and STREAM_EVENT. */

/* Appends the lines that push= and recordings share. */
void describe_machine(struct machine *machine, const struct event_clock *clock, struct writer *out);
void describe_target(const struct target *target, struct writer *out);
/* Control characters become spaces. */
void describe(struct writer *out, const char *key, const char *value);
int learn_target(const string_vec *about, struct target *target, struct error *err);

/* Each fills @out with the data of @event's frame: for push=, and with all that a replay needs. */
int describe_format(const struct event *event, struct writer *out, struct error *err);
int describe_event(const struct event *event, unsigned int device, struct writer *out,
		   struct error *err);
int learn_event(const struct stream_item *item, struct stored_event *event, struct error *err);

/* hits.c */

/* The hits that are to be one frame. Starts as zeroes. */
struct hit_batch {
	struct stream_hits head;
	u64 last_ns;
	struct writer times, rows;
};

/* Returns whether the batch is full. */
bool hits_add(struct hit_batch *batch, const struct sample *sample, u16 event, u32 stack);
/* Appends the frame, unless it would be empty. */
void hits_end(struct hit_batch *batch, struct writer *out);
void hits_free(struct hit_batch *batch);

struct input;
struct stack_decoder;

/* Gives each to the sink. Returns how many there were. @stacks may be NULL. */
int hits_read(struct input *input, const struct stream_item *item,
	      const struct stack_decoder *stacks, struct error *err);

/* intervals.c, which is like hits.c */

struct interval_batch {
	struct stream_intervals head;
	u64 last_ns;
	struct writer times, rows;
};

bool intervals_add(struct interval_batch *batch, const struct interval *interval, u32 stack);
void intervals_end(struct interval_batch *batch, struct writer *out);
void intervals_free(struct interval_batch *batch);
int intervals_read(struct input *input, const struct stream_item *item, struct stored_event *stored,
		   const struct stack_decoder *stacks, struct error *err);

/* The data of their event's frame. It has no format, since the reader makes the records. */
void describe_intervals(const struct stack_request *stack, unsigned int device, struct writer *out);
/* Gives @event that format, if it is theirs, and says whether it is. */
bool learn_intervals(struct stored_event *event);
