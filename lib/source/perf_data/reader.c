// SPDX-License-Identifier: GPL-2.0-only
/* Queues the records as they come, and releases each once nothing older can follow. */
#include "source/perf_data/perf_data.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/signals.h"

/* What may wait for its turn. A round is a pass of perf's over all its rings, and two have to fit. */
#define QUEUE_MAX_BYTES (512 << 20)
#define ROUNDLESS_QUEUE_MAX_BYTES (64 << 20)
#define PARTS_MAX 1024
#define STEP_RECORDS 4096
/* Ctrl-C also reaches the perf that writes the pipe, which only then empties its rings. */
#define LAST_WORDS_NS (SIGNAL_PATIENCE_MS * NSEC_PER_MSEC)

#define UPDATE_NAME 2

static int take_attr(struct perf_data *file, struct bytes body, struct error *err)
{
	struct bytes start = body, attr;

	bytes_u32(&start);
	attr = bytes_part(&body, bytes_u32(&start) ?: PERF_ATTR_SIZE_VER0);
	return perf_events_add(file, attr, body, err);
}

static int take_tracing_data(struct perf_data *file, struct part *part, u32 size, struct error *err)
{
	__cleanup(writer_free) struct writer data = {};
	int r;

	if (size > FEATURE_MAX_BYTES)
		return input_damaged(err, "its tracing data is over the limit of %d MB",
				     FEATURE_MAX_BYTES >> 20);
	r = part_take_payload(part, size, file->opened ? NULL : &data, err);
	if (r < 0 || !data.len || data.len < size)
		return r;
	return perf_tracing_read(file, (struct bytes){ data.buf, data.buf + size, file->swapped },
				 err);
}

static void take_id_index(struct perf_data *file, struct bytes body)
{
	for (u64 count = bytes_u64(&body); count && !body.overran; count--) {
		u32 descriptor = perf_events_find(file, bytes_u64(&body));
		u64 cpu;

		bytes_u64(&body);
		cpu = bytes_u64(&body);
		bytes_u64(&body);
		if (descriptor && cpu < PERF_DATA_CPUS_MAX && !body.overran)
			file->descriptors.at[descriptor].cpu = (int)cpu;
	}
}

static void take_update(struct perf_data *file, struct bytes body)
{
	u64 type = bytes_u64(&body);
	u32 descriptor = perf_events_find(file, bytes_u64(&body));

	if (type == UPDATE_NAME && descriptor)
		perf_events_name(event_of(file, descriptor), bytes_text(&body));
}

/* What describes the file counts only until the samples begin. */
static int take_description(struct perf_data *file, struct record *record, struct error *err)
{
	u64 feature;

	switch (record->type) {
	case RECORD_ATTR:
		return take_attr(file, record->body, err);
	case RECORD_FEATURE:
		feature = bytes_u64(&record->body);
		return perf_header_take_feature(file, feature, record->body, err);
	case RECORD_EVENT_UPDATE:
		take_update(file, record->body);
		return 0;
	case RECORD_THREAD_MAP:
		/* A perf that writes this also writes rounds. */
		file->has_rounds = true;
		perf_watched_take_threads(file, record->body);
		return 0;
	case RECORD_CPU_MAP:
		perf_watched_take_cpus(file, record->body);
		return 0;
	default:
		return 0;
	}
}

static int take_own(struct perf_data *file, struct part *part, struct record *record,
		    struct error *err)
{
	const char *start = record->body.at - sizeof(struct perf_event_header);

	switch (record->type) {
	case RECORD_FINISHED_ROUND:
		/* A ring that perf had passed may since have got records older than this round's newest. */
		file->has_rounds = true;
		if (file->parts.len == 1)
			file->safe_ns = file->round_ns;
		file->round_ns = file->newest_ns;
		return 0;
	case RECORD_TRACING_DATA:
		return take_tracing_data(file, part, bytes_u32(&record->body), err);
	case RECORD_ID_INDEX:
		take_id_index(file, record->body);
		return 0;
	case RECORD_BUILD_ID:
		if (file->build_ids.len < FEATURE_MAX_BYTES)
			writer_bytes(&file->build_ids, start, record->body.end - start);
		if (file->opened)
			perf_tasks_pass_build_ids(file);
		return 0;
	case RECORD_AUXTRACE:
		perf_data_gap(
			file,
			"has hardware traces (Intel PT or other AUX data), which are skipped");
		return part_take_payload(part, bytes_u64(&record->body), NULL, err);
	case RECORD_STAT:
		perf_data_gap(file, "has the counts of perf stat record, which are skipped");
		return 0;
	default:
		return file->opened ? 0 : take_description(file, record, err);
	}
}

static int take_record(struct perf_data *file, struct part *part, struct record *record,
		       struct error *err)
{
	struct queued queued = { .offset = record->body.at - sizeof(struct perf_event_header) -
					   record->chunk->bytes };
	int r;

	if (unlikely(record->type >= RECORD_ATTR))
		return take_own(file, part, record, err);
	if (unlikely(!file->events.len))
		return input_damaged(err, "a record comes before any event is described");
	if (unlikely(record->type != PERF_RECORD_SAMPLE)) {
		r = perf_tasks_peek(file, record, &queued, err);
		if (r <= 0)
			return r;
	} else if (unlikely(!perf_sample_peek(file, record->body, &queued))) {
		file->nr_orphans++;
		return 0;
	} else if (unlikely(queued.time_ns - 1 >= INT64_MAX)) {
		/* perf record --off-cpu gives its totals a time that no clock has. */
		file->has_untimed = true;
		queued.time_ns = 0;
	}
	if (likely(queued.time_ns - 1 < INT64_MAX)) {
		file->oldest_ns = MIN(file->oldest_ns, queued.time_ns);
		file->newest_ns = MAX(file->newest_ns, queued.time_ns);
		part->newest_ns = queued.time_ns;
	} else if (queued.time_ns != TIME_OF_NEXT) {
		queued.time_ns = 0;
	}
	sorter_add(&file->sorter, record->chunk, queued);
	return 0;
}

/* Of a directory's files, the one that is furthest behind. NULL once all have ended. */
static struct part *next_part(struct perf_data *file)
{
	struct part *next = NULL;

	vec_for_each(part, &file->parts)
		if (!part->ended && (!next || part->newest_ns < next->newest_ns))
			next = part;
	return next;
}

/* Takes in up to a chunk. */
static int queue_more(struct perf_data *file, struct error *err)
{
	struct part *part = next_part(file);
	struct record record;
	int r;

	file->ended = !part;
	if (!part)
		return 0;
	r = part_fill(part, err);
	while (r == 0 && !part->ended && (r = part_next(part, &record, err)) > 0)
		r = take_record(file, part, &record, err);
	if (r == -EBADMSG)
		error_prefix(err, "near byte %" PRIu64, part_position(part));
	return r;
}

/* Whether to wait on for the rest of a pipe. */
static bool awaits_last_words(struct perf_data *file)
{
	if (file->input->seekable || !ending_signal_came())
		return false;
	file->give_up_ns = file->give_up_ns ?: monotonic_ns() + LAST_WORDS_NS;
	file->ended |= monotonic_ns() > file->give_up_ns;
	return true;
}

static int queue_more_patiently(struct perf_data *file, struct error *err)
{
	int r = queue_more(file, err);

	if (!awaits_last_words(file) || r != -EINTR)
		return r;
	error_clear(err);
	return 0;
}

static bool is_queue_full(const struct perf_data *file)
{
	size_t limit = file->has_rounds && file->parts.len == 1 ? QUEUE_MAX_BYTES :
								  ROUNDLESS_QUEUE_MAX_BYTES;

	return sorter_bytes(&file->sorter) > limit + file->parts.len * 2 * sizeof(struct chunk);
}

static int deliver(struct perf_data *file, char *start, const struct queued *queued,
		   struct error *err)
{
	struct record record = record_at(start, file->swapped);

	/* Some of perf's own records have odd sizes. */
	if (unlikely((uintptr_t)start % sizeof(u64)))
		record = record_at(memcpy(file->aligned, start, record.body.end - start),
				   file->swapped);
	file->nr_late += queued->time_ns && queued->time_ns < file->now_ns &&
			 record.type == PERF_RECORD_SAMPLE;
	file->now_ns = MAX(file->now_ns, queued->time_ns);
	return likely(record.type == PERF_RECORD_SAMPLE) ?
		       perf_sample_deliver(file, &record, queued->tag, err) :
		       perf_tasks_deliver(file, &record, queued, err);
}

/* Returns how many it released. */
static int release_some(struct perf_data *file, struct error *err)
{
	int count = 0;

	for (struct queued queued; count < STEP_RECORDS; count++) {
		u64 until_ns = file->ended || is_queue_full(file) ? UINT64_MAX : file->safe_ns;
		char *start = sorter_take(&file->sorter, until_ns, &queued);
		int r;

		if (!start)
			break;
		r = deliver(file, start, &queued, err);
		if (r < 0)
			return r;
	}
	return count;
}

static void tell_of_cut(struct perf_data *file)
{
	bool torn = false;

	vec_for_each(part, &file->parts)
		torn |= part_is_torn(part);
	if (file->unfinished)
		perf_data_gap(file,
			      "is cut short after %" PRIu64
			      " samples, as by SIGKILL or a full disk; "
			      "those were read, but the build ids and the formats of tracepoints "
			      "come last in it",
			      file->nr_samples);
	else if (torn)
		perf_data_gap(file,
			      "is cut short inside a record, after %" PRIu64
			      " samples; all before that was read",
			      file->nr_samples);
}

static void finish(struct perf_data *file)
{
	const struct input_sink *sink = &file->input->sink;

	/* A ring reports a loss only with its next record. */
	if (file->lost_in_all > file->lost)
		sink->loss(sink->arg, 0, NULL, file->lost_in_all - file->lost);
	if (file->nr_guests)
		perf_data_gap(file, "has %" PRIu64 " samples of guests, which are skipped",
			      file->nr_guests);
	if (file->nr_orphans)
		perf_data_gap(file, "has %" PRIu64 " samples of unknown events, which are skipped",
			      file->nr_orphans);
	if (file->nr_late)
		perf_data_gap(file,
			      "has %" PRIu64 " samples too far out of order to be sorted, which "
			      "got a later time",
			      file->nr_late);
	if (file->has_untimed)
		perf_data_gap(file, "has samples without a time; record with perf record -T");
	tell_of_cut(file);
}

static int perf_data_read(struct input *input, struct error *err)
{
	struct perf_data *file = input->reader;
	int r;

	do {
		r = release_some(file, err);
		if (r == 0 && file->ended) {
			finish(file);
			return file->give_up_ns ? -EINTR : 0;
		}
		r = r ?: queue_more_patiently(file, err);
	} while (r >= 0 && file->give_up_ns);
	return r < 0 ? r : 1;
}

/* perf record --threads puts each ring's records into a file of their own, beside the header's. */
static int add_parts(struct perf_data *file, struct error *err)
{
	const struct input *input = file->input;

	if (input->directory < 0)
		return error_usage(err,
				   "perf record --threads wrote it, so its samples are in other "
				   "files; give --input the directory");
	for (unsigned int i = 0;; i++) {
		__autofree char *name = xasprintf("data.%u", i);
		__autoclose int fd = openat(input->directory, name,
					    O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
		struct stat status;

		if (fd < 0 && errno == ENOENT && i)
			return 0;
		if (fd < 0 || fstat(fd, &status) < 0)
			return error_system(err, -errno, "%s: %m", name);
		if (!S_ISREG(status.st_mode))
			return input_damaged(err, "%s is no regular file", name);
		if (i == PARTS_MAX)
			return input_damaged(err, "it is over the limit of %d files", PARTS_MAX);
		vec_push(&file->parts, { file->input, &file->sorter, TAKE_FD(fd), .end = INT64_MAX,
					 .swapped = file->swapped });
	}
}

/* Until the oldest record is known. By then a pipe has described its events. */
static int read_ahead(struct perf_data *file, struct error *err)
{
	int r = 0;

	while (r == 0 && !file->ended && !file->safe_ns && !is_queue_full(file) &&
	       !(file->has_untimed && !file->newest_ns)) {
		if (file->input->seekable && ending_signal_came())
			return error_system(err, -EINTR, "the run was interrupted");
		r = queue_more_patiently(file, err);
	}
	if (r == 0 && !file->events.len)
		return input_damaged(err, "it ends before any event is described");
	return r;
}

static int perf_data_open(struct input *input, struct error *err)
{
	struct perf_data *file = input->reader = NEW(struct perf_data);
	int r;

	file->input = input;
	file->oldest_ns = UINT64_MAX;
	hash_init(&file->descriptor_by_id, sizeof(u64), sizeof(u32));
	hash_init(&file->thread_counts, 2 * sizeof(u32), sizeof(u64));
	vec_push(&file->parts, { input, &file->sorter });
	r = perf_header_read(file, file->parts.at, err);
	if (r == 0 && (file->is_directory || (file->unfinished && input->directory >= 0 &&
					      faccessat(input->directory, "data.0", F_OK, 0) == 0)))
		r = add_parts(file, err);
	r = r ?: read_ahead(file, err);
	if (r < 0)
		return r;
	file->opened = true;
	perf_events_store(file);
	perf_watched_resolve(file);
	vec_free(&file->present);
	/* A time of 0 would mean that there is none. */
	input->start_ns = file->now_ns = file->newest_ns ? file->oldest_ns : 1;
	input->has_mappings = true;
	return 0;
}

static int perf_data_start(struct input *input, struct error *err)
{
	struct perf_data *file = input->reader;

	file->wants_mappings = input->machine->spaces;
	/* The fields of tracepoints may be addresses in the kernel. */
	vec_for_each(event, &input->stored.events)
		if ((*event)->wanted && (*event)->format)
			machine_want_stacks(input->machine, false);
	return input->machine->spaces ? perf_tasks_go_offline(file, err) : 0;
}

static void perf_data_close(struct input *input)
{
	struct perf_data *file = input->reader;

	vec_for_each(part, &file->parts) {
		part_free(part);
		if (part != file->parts.at)
			close(part->fd);
	}
	vec_free(&file->parts);
	sorter_free(&file->sorter);
	perf_events_free(file);
	hash_free(&file->thread_counts);
	string_vec_free(&file->command);
	writer_free(&file->build_ids);
	vec_free(&file->listed_cpus);
	vec_free(&file->listed_tids);
	vec_free(&file->present);
	free(file);
}

const struct input_ops perf_data_reader = {
	.name = "perf.data",
	.recognizes = perf_header_recognizes,
	.open = perf_data_open,
	.start = perf_data_start,
	.read = perf_data_read,
	.close = perf_data_close,
};
