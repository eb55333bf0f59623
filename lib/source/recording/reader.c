// SPDX-License-Identifier: GPL-2.0-only
/* Reads a recording, or what push= wrote to a file. */
#include <inttypes.h>

#include "base/signals.h"
#include "source/recording/frames.h"
#include "source/recording/unpacker.h"
#include "stack/stack_codec.h"
#include "target/facts.h"

#define STEP_BYTES (256 * 1024)
#define DESCRIPTIONS_MAX_BYTES (64 << 20)

struct reader {
	struct unpacker unpacker;
	struct stack_decoder *stacks;	/* if they are wanted */
	struct stored_event *intervals; /* their event, or NULL */
	size_t described_bytes;
	bool started;

	/* For version 1.0. */
	struct stream_item first; /* read to learn the time; of type 0 once it is delivered */
	bool by_wall;		  /* its stamps are not nanoseconds */
	u64 offset;
};

static int take_description(struct input *input, const struct stream_item *item, struct error *err)
{
	struct reader *reader = input->reader;
	struct stored_event *event;
	int r;

	reader->described_bytes += item->data_size;
	if (reader->described_bytes > DESCRIPTIONS_MAX_BYTES)
		return input_damaged(err, "its descriptions are over the limit of %d MB",
				     DESCRIPTIONS_MAX_BYTES >> 20);
	if (item->type == STREAM_EVENT) {
		event = stored_add_event(&input->stored);
		r = event ? learn_event(item, event, err) :
			    input_damaged(err, "it describes too many events");
		if (r == 0 && learn_intervals(event))
			reader->intervals = reader->intervals ?: event;
		return r;
	}
	for (const char *line = item->data, *end; !reader->started && (end = strchr(line, '\n'));
	     line = end + 1)
		vec_push(&input->stored.about, xstrndup(line, end - line));
	return 0;
}

static u64 time_of(const struct reader *reader, const struct stream_sample *sent)
{
	return reader->by_wall ? sent->wall_ns : sent->stamp - reader->offset;
}

static void take_pushed(struct input *input, const struct stream_item *item)
{
	const struct stream_sample *sent = &item->sample;
	struct sample sample = {
		.time_ns = time_of(input->reader, sent),
		.period = sent->period,
		.pulled = true,
		.stack_known = true,
		.sent_stamp = sent->stamp,
		.sent_wall_ns = sent->wall_ns,
		.input = { item->data, sent->record_size, (int)sent->cpu, sent->pid, sent->tid,
			   .comm = sent->comm },
	};

	if (sent->tid && !streq(comms_get(input->machine->comms, sent->tid, -1), sent->comm))
		input->sink.change(input->sink.arg,
				   &(struct task_change){ CHANGE_NAMED, .task.tid = sent->tid,
							  .name = sent->comm });
	input->sink.sample(input->sink.arg, input->stored.events.at[sent->event], &sample);
}

static void take_loss(struct input *input, const struct stream_item *item)
{
	const struct reader *reader = input->reader;
	const struct stream_loss *sent = &item->loss;
	struct loss loss = { (int)sent->cpu_number - 1, sent->from_stamp - reader->offset,
			     sent->to_stamp - reader->offset, sent->cpu_total };

	if (reader->by_wall)
		loss.from_ns = loss.to_ns = input->clock->held_ns;
	input->sink.loss(input->sink.arg, sent->device, sent->to_stamp ? &loss : NULL, sent->count);
}

static int take_task(struct input *input, const struct stream_item *item, struct error *err)
{
	struct stream_task head;

	stream_head(item, &head, sizeof(head));
	if (!memchr(item->data, '\0', item->data_size))
		return input_damaged(err, "a task's name has no end");
	if (head.kind >= CHANGE_PRESENT && head.kind <= CHANGE_EXEC)
		input->sink.change(input->sink.arg,
				   &(struct task_change){ head.kind,
							  head.time_ns,
							  { head.pid, head.tid },
							  { head.parent_pid, head.parent_tid },
							  item->data });
	return 0;
}

static int take_fact(struct input *input, const struct stream_item *item, struct error *err)
{
	size_t name_size = strnlen(item->data, item->data_size) + 1;
	struct stream_fact head;

	stream_head(item, &head, sizeof(head));
	if (name_size + head.size > item->data_size)
		return input_damaged(err, "a fact overruns its frame");
	if (!facts_put(input->machine->facts,
		       &(struct answer){ item->data, head.id, head.lasting,
					 head.answered ? item->data + name_size : NULL,
					 head.size }))
		input->sink.gap(input->sink.arg, "the file says more about its machine than kscope "
						 "holds, so some names may be missing");
	return 0;
}

static int take_stacks(struct reader *reader, const struct stream_item *item, struct error *err)
{
	struct stream_piece head;

	stream_head(item, &head, sizeof(head));
	if (head.size > item->data_size)
		return input_damaged(err, "some stacks overrun their frame");
	return reader->stacks ? stack_decoder_take(reader->stacks, item->data, head.size, err) : 0;
}

static int take_clock(struct event_clock *clock, const struct stream_item *item, struct error *err)
{
	struct stream_clock head;

	stream_head(item, &head, sizeof(head));
	for (u32 i = 0; i < head.nr_scales; i++)
		if (i == NR_SCALES || !head.scales[i].multiplier || !head.scales[i].divisor)
			return input_damaged(err, "its clock has no rate");
	clock->to_wall_ns = head.to_wall_ns;
	clock->to_boot_ns = head.to_boot_ns;
	clock->from_monotonic_ns = head.from_monotonic_ns;
	clock->stamp_offset = head.stamp_offset;
	clock->monotonic = head.monotonic;
	clock->nr_scales = head.nr_scales;
	memcpy(clock->scales, head.scales, sizeof(clock->scales));
	clock->version++;
	return 0;
}

static int take_tick(struct input *input, const struct stream_item *item, struct error *err)
{
	struct reader *reader = input->reader;
	struct stream_tick head;

	stream_head(item, &head, sizeof(head));
	if (head.text_len > item->data_size)
		return input_damaged(err, "a marker overruns its frame");
	if (head.kind == TICK_START && !reader->started) {
		input->start_ns = head.time_ns;
		input->end_ns = head.number;
		reader->started = true;
	} else if (head.kind > TICK_START && head.kind <= TICK_STOP && reader->started) {
		input->sink.tick(input->sink.arg,
				 &(struct tick){ head.kind, head.device, head.number, head.time_ns,
						 item->data, head.text_len });
	}
	return 0;
}

static int take_hits(struct input *input, const struct stream_item *item, struct error *err)
{
	struct reader *reader = input->reader;
	int count = hits_read(input, item, reader->stacks, err);

	reader->unpacker.parser.nr_samples += MAX(count, 0);
	return MIN(count, 0);
}

static int take(struct input *input, const struct stream_item *item, struct error *err)
{
	struct reader *reader = input->reader;

	if (!reader->started && (item->type == STREAM_SAMPLE || item->type == STREAM_HITS ||
				 item->type == STREAM_INTERVALS))
		return input_damaged(err, "a sample comes before the start");
	switch (item->type) {
	case STREAM_SENDER:
	case STREAM_EVENT:
		return take_description(input, item, err);
	case STREAM_SAMPLE:
		take_pushed(input, item);
		return 0;
	case STREAM_LOSS:
		take_loss(input, item);
		return 0;
	case STREAM_HITS:
		return take_hits(input, item, err);
	case STREAM_INTERVALS:
		return intervals_read(input, item, reader->intervals, reader->stacks, err);
	case STREAM_TASK:
		return take_task(input, item, err);
	case STREAM_FACT:
		return take_fact(input, item, err);
	case STREAM_STACKS:
		return take_stacks(reader, item, err);
	case STREAM_CLOCK:
		return take_clock(input->clock, item, err);
	case STREAM_TICK:
		return take_tick(input, item, err);
	case STREAM_GAP:
		if (memchr(item->data, '\0', item->data_size))
			input->sink.gap(input->sink.arg, item->data);
		return 0;
	default:
		return 0;
	}
}

/* Version 1.0 does not say. A pipe cannot be read twice, so any CPU may come from one. */
static struct perf_cpu_map *find_pushed_cpus(struct input *input)
{
	__cleanup(unpacker_free) struct unpacker unpacker = { .parser.takes_recordings = true };
	__autoerror struct error later = {};
	__autofree char *list = NULL;
	u32 last = input->seekable ? 0 : STREAM_CPUS_MAX - 1;
	struct stream_item item;

	while (input->seekable && unpacker_next(&unpacker, input, &item, &later) > 0)
		if (item.type == STREAM_SAMPLE)
			last = MAX(last, item.sample.cpu);
	if (input->seekable)
		input_seek(input, 0);
	list = xasprintf("0-%u", last);
	return perf_cpu_map__new(list);
}

static void start_pushed(struct input *input, const struct stream_item *item)
{
	const char *clock = about_find(&input->stored.about, "clock") ?: "";
	struct reader *reader = input->reader;

	reader->by_wall = !streq(clock, "perf") && !streq(clock, "monotonic");
	reader->offset = strtoull(about_find(&input->stored.about, "offset") ?: "0", NULL, 10);
	reader->first = *item;
	reader->started = true;
	if (item->type != STREAM_SAMPLE)
		return;
	input->start_ns = time_of(reader, &item->sample);
	/* 0 would mean that the wall time is unknown. */
	input->clock->to_wall_ns = (item->sample.wall_ns - input->start_ns) ?: 1;
	input->clock->stamp_offset = reader->by_wall ? 0 : reader->offset;
}

static int reader_open(struct input *input, struct error *err)
{
	struct reader *reader = input->reader = NEW(struct reader);
	const struct stream_parser *parser = &reader->unpacker.parser;
	ssize_t len = input_fill(input, STREAM_PREAMBLE_BYTES, err);
	bool pushed = len >= STREAM_PREAMBLE_BYTES &&
		      input_peek(input)[INPUT_MAGIC_BYTES] == STREAM_PUSHED;
	struct stream_item item;
	int r = MIN(len, 0);

	reader->unpacker.parser.takes_recordings = true;
	if (pushed)
		input->target.cpus = find_pushed_cpus(input);
	while (r == 0 && !reader->started) {
		r = unpacker_next(&reader->unpacker, input, &item, err);
		if (r == 0)
			return input_damaged(
				err, "it is cut short at byte %" PRIu64 ", before its first sample",
				input->offset + input_available(input));
		if (r > 0 && !item.type && parser->offset && ending_signal_came())
			return error_system(err, -EINTR, "the run was interrupted");
		if (r > 0 && pushed && (item.type == STREAM_SAMPLE || item.type == STREAM_END))
			start_pushed(input, &item);
		r = r > 0 && !reader->started ? take(input, &item, err) : MIN(r, 0);
	}
	input->has_trailer = !pushed;
	input->has_cgroups = about_find(&input->stored.about, "cgroups");
	return r < 0 || pushed ? r : learn_target(&input->stored.about, &input->target, err);
}

static int reader_start(struct input *input, struct error *err)
{
	struct reader *reader = input->reader;

	if (input->machine->stacks)
		reader->stacks = stack_decoder_new(input->machine->stacks);
	return 0;
}

static void tell_of_cut(struct input *input)
{
	const struct reader *reader = input->reader;
	__autofree char *text =
		xasprintf("%s is cut short at byte %" PRIu64 ", after %" PRIu64
			  " samples, as by SIGKILL or a full disk; all before that was read",
			  input->stored.path, input->offset + input_available(input),
			  reader->unpacker.parser.nr_samples);

	input->sink.gap(input->sink.arg, text);
}

static int reader_read(struct input *input, struct error *err)
{
	struct reader *reader = input->reader;
	size_t done = 0;
	int r = take(input, &reader->first, err);

	reader->first.type = 0;
	do {
		struct stream_item item;

		r = r ?: unpacker_next(&reader->unpacker, input, &item, err);
		if (r == 0 && !reader->unpacker.parser.ended)
			tell_of_cut(input);
		if (r <= 0)
			return r;
		r = take(input, &item, err);
		done += 64 + (item.type ? item.data_size : 0);
	} while (r == 0 && done < STEP_BYTES && unpacker_has_more(&reader->unpacker, input));
	return r ?: 1;
}

static void reader_hold_stacks(struct input *input)
{
	struct reader *reader = input->reader;

	if (reader->stacks)
		stack_decoder_hold(reader->stacks);
}

static void reader_close(struct input *input)
{
	struct reader *reader = input->reader;

	unpacker_free(&reader->unpacker);
	if (reader->stacks)
		stack_decoder_free(reader->stacks);
	free(reader);
}

const struct input_ops recording_reader = {
	.name = "a kscope recording",
	.recognizes = stream_recognizes,
	.open = reader_open,
	.start = reader_start,
	.read = reader_read,
	.hold_stacks = reader_hold_stacks,
	.close = reader_close,
};
