// SPDX-License-Identifier: GPL-2.0-only
/* Splits a stream into frames, trusting none of its bytes. */
#include "source/recording/stream.h"

#include <inttypes.h>

#define MAGIC "\x89KSCOPE\n"

struct preamble {
	char magic[sizeof(MAGIC) - 1];
	u32 major, minor;
};

#define refuse(err, ...) error_system(err, -EBADMSG, __VA_ARGS__)

void stream_write_preamble(struct writer *out, enum stream_version version)
{
	struct preamble preamble = { .major = version };

	memcpy(preamble.magic, MAGIC, sizeof(preamble.magic));
	writer_bytes(out, &preamble, sizeof(preamble));
}

static const char *guess_origin(const char *bytes, size_t len)
{
	if (len >= 4 && !memcmp(bytes, "PERF", 4))
		return "; perf wrote it, so read it with --input";
	if (len >= 4 && !memcmp(bytes, "\x56\0\0", 4))
		return "; perf-prof seems to have sent it, so run kscope at both ends";
	return "";
}

bool stream_recognizes(const char *bytes, size_t len)
{
	return !len || !memcmp(bytes, MAGIC, MIN(len, sizeof(MAGIC) - 1));
}

static ssize_t parse_preamble(struct stream_parser *parser, const char *bytes, size_t len,
			      struct error *err)
{
	struct preamble preamble;

	if (!stream_recognizes(bytes, len))
		return refuse(err, "it is not a kscope stream%s", guess_origin(bytes, len));
	if (len < sizeof(preamble))
		return 0;
	memcpy(&preamble, bytes, sizeof(preamble));
	if (preamble.major == STREAM_RECORDING && !parser->takes_recordings)
		return refuse(err, "it is a recording, so read it with --input");
	if (preamble.major != STREAM_PUSHED && preamble.major != STREAM_RECORDING)
		return refuse(
			err,
			"it has version %u.%u, and this kscope reads 1.x and 2.x; use the kscope that wrote it",
			preamble.major, preamble.minor);
	parser->version = preamble.major;
	return sizeof(preamble);
}

static size_t least_head_size(u16 type)
{
	switch (type) {
	case STREAM_SAMPLE:
		return sizeof(struct stream_sample);
	case STREAM_LOSS:
		return STREAM_PUSHED_LOSS_BYTES;
	case STREAM_PROGRESS:
	case STREAM_END:
		return sizeof(u64);
	default:
		return 0;
	}
}

static int check_frame(const struct stream_frame *frame, struct error *err)
{
	if (frame->size > STREAM_FRAME_MAX_BYTES)
		return refuse(err, "a frame of %u bytes is over the limit of %d", frame->size,
			      STREAM_FRAME_MAX_BYTES);
	if (frame->size % 8 || frame->head_size > frame->size ||
	    frame->head_size < sizeof(*frame) + least_head_size(frame->type))
		return refuse(err, "a frame of type %u cannot have %u bytes and a head of %u",
			      frame->type, frame->size, frame->head_size);
	return 0;
}

static int check_sample(struct stream_parser *parser, struct stream_sample *sample,
			size_t data_size, struct error *err)
{
	if (sample->record_size > data_size)
		return refuse(err, "a record of %u bytes overruns its frame", sample->record_size);
	if (sample->event >= parser->nr_events)
		return refuse(err, "a sample is of event %u, which was never described",
			      sample->event);
	if (sample->cpu >= STREAM_CPUS_MAX)
		return refuse(err, "a sample is from CPU %u; the limit is %d", sample->cpu,
			      STREAM_CPUS_MAX - 1);
	sample->comm[COMM_BYTES - 1] = '\0';
	parser->nr_samples++;
	return 0;
}

static int check_description(struct stream_parser *parser, const struct stream_item *item,
			     size_t data_size, struct error *err)
{
	if (parser->introduced && parser->version == STREAM_PUSHED)
		return refuse(err, "a description comes after the stream has begun");
	if (!memchr(item->data, '\0', data_size))
		return refuse(err, "a description has no end");
	if (item->type == STREAM_EVENT && parser->nr_events++ == STREAM_EVENTS_MAX)
		return refuse(err, "it describes more than %d events", STREAM_EVENTS_MAX);
	return 0;
}

static int take_frame(struct stream_parser *parser, const struct stream_frame *frame,
		      const char *bytes, struct stream_item *item, struct error *err)
{
	size_t data_size = frame->size - frame->head_size;

	if (!frame->type ||
	    frame->type > (parser->version == STREAM_PUSHED ? STREAM_END : NR_STREAM_TYPES - 1))
		return 0;
	item->type = frame->type;
	item->head = bytes + sizeof(*frame);
	item->head_size = frame->head_size - sizeof(*frame);
	item->data = bytes + frame->head_size;
	item->data_size = data_size;
	if (item->type == STREAM_SENDER || item->type == STREAM_EVENT)
		return check_description(parser, item, data_size, err);

	parser->introduced = true;
	if (item->type == STREAM_SAMPLE) {
		memcpy(&item->sample, item->head, sizeof(item->sample));
		return check_sample(parser, &item->sample, data_size, err);
	}
	stream_head(item, &item->loss, sizeof(item->loss));
	if (item->type == STREAM_END && item->nr_samples != parser->nr_samples)
		return refuse(err, "it ends after %" PRIu64 " samples, but %" PRIu64 " were sent",
			      parser->nr_samples, item->nr_samples);
	parser->ended = item->type == STREAM_END;
	return 0;
}

static ssize_t parse_frame(struct stream_parser *parser, const char *bytes, size_t len,
			   struct stream_item *item, struct error *err)
{
	struct stream_frame frame;
	int r;

	if (len && parser->ended)
		return refuse(err, "more follows its end");
	if (len < sizeof(frame))
		return 0;
	memcpy(&frame, bytes, sizeof(frame));
	r = check_frame(&frame, err);
	if (r < 0 || len < frame.size)
		return r;
	return take_frame(parser, &frame, bytes, item, err) ?: (ssize_t)frame.size;
}

ssize_t stream_parse(struct stream_parser *parser, const char *bytes, size_t len,
		     struct stream_item *item, struct error *err)
{
	ssize_t taken;

	item->type = 0;
	taken = parser->offset ? parse_frame(parser, bytes, len, item, err) :
				 parse_preamble(parser, bytes, len, err);
	if (taken >= 0)
		parser->offset += taken;
	else if (parser->offset)
		error_prefix(err, "at byte %" PRIu64, parser->offset);
	return taken;
}

ssize_t stream_parse_unpacked(struct stream_parser *parser, const char *bytes, size_t len,
			      struct stream_item *item, struct error *err)
{
	ssize_t taken;

	item->type = 0;
	taken = parse_frame(parser, bytes, len, item, err);
	if (taken > 0 && (item->type == STREAM_BLOCK || item->type == STREAM_END))
		return refuse(err, "a block holds a frame of type %u", item->type);
	return taken;
}

int stream_check_end(const struct stream_parser *parser, size_t left, struct error *err)
{
	if (parser->ended)
		return 0;
	if (!parser->offset && !left)
		return refuse(err, "it is empty");
	return refuse(err, "it is truncated at byte %" PRIu64 ", after %" PRIu64 " samples",
		      parser->offset + left, parser->nr_samples);
}
