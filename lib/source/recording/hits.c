// SPDX-License-Identifier: GPL-2.0-only
/*
 * Samples to rows and back. Their times stand apart, since the rest mostly repeats: it then packs
 * into long matches, which are also the quickest to unpack. A reader points into the rows.
 */
#include "source/recording/frames.h"

#include <kscope/sampling.h>
#include "base/varint.h"
#include "perf/counters.h"
#include "source/input.h"
#include "stack/stack_codec.h"

/* The largest record and its parts still fit a frame. */
#define BATCH_BYTES (48 * 1024)
#define WORD sizeof(u64)

static void add_part(struct writer *out, enum hit_part_type type, const void *words, u32 nr_words)
{
	writer_bytes(out, &(struct hit_part){ type, nr_words }, sizeof(struct hit_part));
	writer_bytes(out, words, nr_words * WORD);
}

static size_t reading_words(u64 nr_members)
{
	return (sizeof(struct group_reading) +
		nr_members * sizeof(*((struct group_reading *)0)->members)) /
	       WORD;
}

static void add_parts(struct writer *out, const struct sample *sample)
{
	const struct sample_chain *chain = sample->chain;
	const struct event *event = sample->event;

	if (sample->address)
		add_part(out, PART_ADDRESS, &sample->address, 1);
	if (sample->pulled)
		add_part(out, PART_SENT, (u64[]){ sample->sent_stamp, sample->sent_wall_ns }, 2);
	if (sample->comm)
		add_part(out, PART_COMM, sample->comm, COMM_BYTES / WORD);
	if (sample->registers && event->registers)
		add_part(out, PART_REGISTERS, sample->registers,
			 __builtin_popcountll(event->registers));
	if (!chain)
		return;
	if (event->sampling.memory)
		add_part(out, PART_MEMORY,
			 (u64[]){ chain->weight, chain->data_source, chain->physical_address }, 3);
	if (event->reads_count)
		add_part(out, PART_COUNT, (u64[]){ chain->count, chain->counter_id }, 2);
	if (event->sampling.user_registers && chain->user_registers)
		add_part(out, PART_USER_REGISTERS, chain->user_registers,
			 __builtin_popcountll(unwind_register_mask()));
	if (chain->reading)
		add_part(out, PART_READING, chain->reading,
			 reading_words(chain->reading->nr_members));
}

static u16 flags_of(const struct sample *sample)
{
	const struct event *event = sample->event;
	/* A plain tracepoint has one only because its cgroup was asked for. */
	bool chain =
		sample->chain && (!event->format || event_has_stack(event) || event->reads_count);

	return sample->lacks_flags * HIT_LACKS_FLAGS | sample->input.compat * HIT_COMPAT |
	       sample->pulled * HIT_PULLED | sample->foreign * HIT_FOREIGN |
	       sample->unpinned * HIT_UNPINNED | sample->input.remote * HIT_REMOTE |
	       (chain ? HIT_CHAIN | sample->chain->counter_is_inherited * HIT_INHERITED : 0);
}

static void pad(struct writer *out)
{
	memset(writer_reserve(out, WORD), 0, WORD);
	out->len = roundup(out->len, WORD);
}

bool hits_add(struct hit_batch *batch, const struct sample *sample, u16 event, u32 stack)
{
	struct writer *rows = &batch->rows;
	size_t at = rows->len;
	struct hit_row row = {
		.event = event,
		.record_size = sample->record ? sample->record_size : 0,
		.cpu = sample->cpu,
		.pid = sample->pid,
		.tid = sample->tid,
		.stack = stack,
		.flags = flags_of(sample),
		.kind = sample->kind,
		.cpu_mode = sample->chain ? sample->chain->cpu_mode : 0,
		.period = sample->period,
		.ip = sample->ip,
		.cgroup = sample->cgroup,
	};
	u64 step;

	if (!batch->head.count++)
		batch->head.base_ns = batch->last_ns = sample->time_ns;
	step = sample->time_ns - batch->last_ns;
	batch->last_ns = sample->time_ns;
	write_varint(&batch->times, step << 1 ^ -(step >> 63));

	writer_commit(rows, writer_reserve(rows, sizeof(row)) + sizeof(row));
	add_parts(rows, sample);
	row.parts_size = rows->len - at - sizeof(row);
	memcpy(rows->buf + at, &row, sizeof(row));
	if (row.record_size)
		writer_bytes(rows, sample->record, row.record_size);
	pad(rows);
	return rows->len + batch->times.len >= BATCH_BYTES;
}

void hits_end(struct hit_batch *batch, struct writer *out)
{
	if (!batch->head.count)
		return;
	pad(&batch->times);
	batch->head.times_size = batch->times.len;
	writer_bytes(&batch->times, batch->rows.buf, batch->rows.len);
	stream_write(out, STREAM_HITS, &batch->head, sizeof(batch->head), batch->times.buf,
		     batch->times.len);
	batch->head.count = batch->times.len = batch->rows.len = 0;
}

void hits_free(struct hit_batch *batch)
{
	writer_free(&batch->times);
	writer_free(&batch->rows);
}

struct unpacked {
	struct sample sample;
	struct sample_chain chain;
	char comm[COMM_BYTES];
};

/* One that is too short, or of an unknown type, is skipped. */
static void take_part(const struct hit_part *part, const struct stored_event *stored,
		      struct unpacked *hit)
{
	const u64 *words = (const u64 *)(part + 1);
	struct sample_chain *chain = &hit->chain;
	struct sample *sample = &hit->sample;
	size_t len = part->nr_words;

	if (part->type == PART_ADDRESS && len >= 1) {
		sample->address = words[0];
	} else if (part->type == PART_MEMORY && len >= 3) {
		chain->weight = words[0];
		chain->data_source = words[1];
		chain->physical_address = words[2];
	} else if (part->type == PART_COUNT && len >= 2) {
		chain->count = words[0];
		chain->counter_id = words[1];
	} else if (part->type == PART_SENT && len >= 2) {
		sample->sent_stamp = words[0];
		sample->sent_wall_ns = words[1];
	} else if (part->type == PART_COMM && len >= COMM_BYTES / WORD) {
		sample->comm = memcpy(hit->comm, words, COMM_BYTES);
		hit->comm[COMM_BYTES - 1] = '\0';
	} else if (part->type == PART_REGISTERS &&
		   len >= (size_t)__builtin_popcountll(stored->registers)) {
		sample->registers = words;
	} else if (part->type == PART_USER_REGISTERS &&
		   len == (size_t)__builtin_popcountll(unwind_register_mask())) {
		chain->user_registers = words;
	} else if (part->type == PART_READING && len >= 1 && words[0] <= len &&
		   len >= reading_words(words[0])) {
		chain->reading = (const struct group_reading *)words;
	}
}

static bool take_rare(const struct hit_row *row, const struct stored_event *stored,
		      struct unpacked *hit)
{
	const char *at = (const char *)(row + 1), *end = at + row->parts_size;
	struct sample *sample = &hit->sample;

	sample->lacks_flags = row->flags & HIT_LACKS_FLAGS;
	sample->input.compat = row->flags & HIT_COMPAT;
	sample->pulled = row->flags & HIT_PULLED;
	sample->foreign = row->flags & HIT_FOREIGN;
	sample->unpinned = row->flags & HIT_UNPINNED;
	sample->input.remote = row->flags & HIT_REMOTE;
	sample->chain = row->flags & HIT_CHAIN ? &hit->chain : NULL;
	hit->chain = (struct sample_chain){ .cpu_mode = row->cpu_mode,
					    .counter_is_inherited = row->flags & HIT_INHERITED };
	while (at < end) {
		const struct hit_part *part = (const struct hit_part *)at;

		if (part->nr_words >= (end - at) / WORD)
			return false;
		take_part(part, stored, hit);
		at += (1 + part->nr_words) * WORD;
	}
	return true;
}

static inline bool take_step(const u8 **at, const u8 *end, u64 *time_ns)
{
	u64 step;

	if (!take_varint(at, end, &step))
		return false;
	*time_ns += step >> 1 ^ -(step & 1);
	return true;
}

static inline size_t row_size(const struct hit_row *row)
{
	return sizeof(*row) + row->parts_size + roundup((size_t)row->record_size, WORD);
}

int hits_read(struct input *input, const struct stream_item *item,
	      const struct stack_decoder *stacks, struct error *err)
{
	const char *end = item->data + item->data_size, *at;
	const u8 *times = (const u8 *)item->data;
	struct stream_hits head;
	struct unpacked hit;
	u64 time_ns;

	stream_head(item, &head, sizeof(head));
	if (head.times_size > item->data_size || head.times_size % WORD ||
	    (uintptr_t)item->data % WORD)
		return input_damaged(err, "the times of its samples overrun their frame");
	at = item->data + head.times_size;
	time_ns = head.base_ns;
	for (u32 i = 0; i < head.count; i++) {
		const struct hit_row *row = (const struct hit_row *)at;
		struct sample *sample = &hit.sample;
		struct stored_event *stored;

		if (!take_step(&times, (const u8 *)item->data + head.times_size, &time_ns) ||
		    (size_t)(end - at) < sizeof(*row) || (size_t)(end - at) < row_size(row) ||
		    row->parts_size % WORD || row->kind > SAMPLE_EXIT)
			return input_damaged(err, "a sample overruns its frame");
		if (row->event >= input->stored.events.len)
			return input_damaged(err,
					     "a sample is of event %u, which was never described",
					     row->event);
		stored = input->stored.events.at[row->event];
		at += row_size(row);

		*sample = empty_sample;
		sample->stack_known = true;
		sample->time_ns = time_ns;
		sample->period = row->period;
		sample->ip = row->ip;
		sample->cgroup = row->cgroup;
		sample->kind = row->kind;
		sample->record =
			row->record_size ? (const char *)(row + 1) + row->parts_size : NULL;
		sample->record_size = row->record_size;
		sample->cpu = row->cpu;
		sample->pid = row->pid;
		sample->tid = row->tid;
		if ((row->flags || row->parts_size) && !take_rare(row, stored, &hit))
			return input_damaged(err, "a part of a sample overruns it");
		if (row->stack && stacks && !stack_decoder_find(stacks, row->stack, &sample->stack))
			return input_damaged(err,
					     "a sample has stack %u, which was never described",
					     row->stack);
		input->sink.sample(input->sink.arg, stored, sample);
	}
	return (int)head.count;
}
