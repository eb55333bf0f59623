// SPDX-License-Identifier: GPL-2.0-only
/* The header, and the features that say what the records do not. */
#include "source/perf_data/perf_data.h"

#include <inttypes.h>

#define PIPE_HEADER_BYTES 16
#define OLD_HEADER_BYTES 72 /* without features */
#define HEADER_BYTES 104
#define SECTION_BYTES 16
#define COMMAND_MAX_WORDS 4096

enum {
	FEATURE_TRACING_DATA = 1,
	FEATURE_BUILD_ID = 2,
	FEATURE_HOSTNAME = 3,
	FEATURE_OSRELEASE = 4,
	FEATURE_ARCH = 6,
	FEATURE_NRCPUS = 7,
	FEATURE_CMDLINE = 11,
	FEATURE_EVENT_DESC = 12,
	FEATURE_SAMPLE_TIME = 21,
	FEATURE_DIR_FORMAT = 24,
	FEATURE_CLOCK_DATA = 29,
	NR_FEATURES = 256,
};

struct section {
	u64 offset, size;
};

bool perf_header_recognizes(const char *bytes, size_t len)
{
	return !memcmp(bytes, "PERFILE2", len) || !memcmp(bytes, "2ELIFREP", len) ||
	       !memcmp(bytes, "PERFFILE", len);
}

static void describe(struct perf_data *file, const char *key, const char *value)
{
	string_vec *about = &file->input->stored.about;

	if (*value && !about_find(about, key))
		vec_push(about, xasprintf("%s: %.1024s", key, value));
}

static void take_host(struct perf_data *file, struct bytes *bytes)
{
	describe(file, "host", bytes_string(bytes));
}

static void take_release(struct perf_data *file, struct bytes *bytes)
{
	describe(file, "kernel", bytes_string(bytes));
}

static void take_arch(struct perf_data *file, struct bytes *bytes)
{
	describe(file, "machine", bytes_string(bytes));
}

/* Versions of perf differ in which comes first. */
static void take_nr_cpus(struct perf_data *file, struct bytes *bytes)
{
	u32 first = bytes_u32(bytes), second = bytes_u32(bytes);

	file->nr_cpus = MIN(MAX(first, second), PERF_DATA_CPUS_MAX);
	file->nr_online = MIN(first, second);
}

static void take_command(struct perf_data *file, struct bytes *bytes)
{
	__cleanup(writer_free) struct writer title = {};
	u32 count = bytes_u32(bytes);

	string_vec_free(&file->command);
	for (u32 i = 0; i < MIN(count, COMMAND_MAX_WORDS) && !bytes->overran; i++) {
		const char *word = bytes_string(bytes);

		vec_push(&file->command, xstrdup(word));
		writer_printf(&title, "%s%s", i ? " " : "", i ? word : basename(word));
	}
	describe(file, "title", writer_text(&title));
}

static void take_names(struct perf_data *file, struct bytes *bytes)
{
	u32 count = bytes_u32(bytes), attr_size = bytes_u32(bytes);

	for (u32 i = 0; i < count && bytes_take(bytes, attr_size) && !bytes->overran; i++) {
		u32 nr_ids = bytes_u32(bytes);
		const char *name = bytes_string(bytes);
		struct bytes ids = bytes_part(bytes, nr_ids * sizeof(u64));
		u32 descriptor = perf_events_find(file, bytes_u64(&ids));

		if (descriptor)
			perf_events_name(event_of(file, descriptor), name);
		else if (count == file->events.len)
			perf_events_name(&file->events.at[i], name);
	}
}

static void take_build_ids(struct perf_data *file, struct bytes *bytes)
{
	if (file->build_ids.len + bytes_left(bytes) <= FEATURE_MAX_BYTES)
		writer_bytes(&file->build_ids, bytes->at, bytes_left(bytes));
}

static void take_sample_time(struct perf_data *file, struct bytes *bytes)
{
	u64 first_ns = bytes_u64(bytes);

	file->length_ns = bytes_u64(bytes) - first_ns;
}

static void take_directory(struct perf_data *file, struct bytes *bytes)
{
	file->is_directory = true;
}

static void take_clock(struct perf_data *file, struct bytes *bytes)
{
	u32 version = bytes_u32(bytes);
	u64 wall_ns;

	bytes_u32(bytes);
	wall_ns = bytes_u64(bytes);
	if (version == 1)
		file->input->clock->to_wall_ns = wall_ns - bytes_u64(bytes);
}

static void (*const takers[])(struct perf_data *file, struct bytes *bytes) = {
	[FEATURE_BUILD_ID] = take_build_ids,   [FEATURE_HOSTNAME] = take_host,
	[FEATURE_OSRELEASE] = take_release,    [FEATURE_ARCH] = take_arch,
	[FEATURE_NRCPUS] = take_nr_cpus,       [FEATURE_CMDLINE] = take_command,
	[FEATURE_EVENT_DESC] = take_names,     [FEATURE_SAMPLE_TIME] = take_sample_time,
	[FEATURE_DIR_FORMAT] = take_directory, [FEATURE_CLOCK_DATA] = take_clock,
};

static bool is_of_use(u64 feature)
{
	return feature == FEATURE_TRACING_DATA || (feature < ARRAY_SIZE(takers) && takers[feature]);
}

int perf_header_take_feature(struct perf_data *file, u64 feature, struct bytes bytes,
			     struct error *err)
{
	if (!is_of_use(feature) || !bytes_left(&bytes))
		return 0;
	if (feature == FEATURE_TRACING_DATA)
		return perf_tracing_read(file, bytes, err);
	takers[feature](file, &bytes);
	return bytes.overran ? input_damaged(err, "its feature %" PRIu64 " is too short", feature) :
			       0;
}

static struct section take_section(struct bytes *bytes)
{
	u64 offset = bytes_u64(bytes);

	return (struct section){ offset, bytes_u64(bytes) };
}

static bool is_inside(const struct input *input, struct section section)
{
	return section.offset <= input->size && section.size <= input->size - section.offset;
}

/* @bytes then leads into @buffer. */
static int load(struct perf_data *file, struct section section, const char *what,
		struct writer *buffer, struct bytes *bytes, struct error *err)
{
	ssize_t len;
	char *start;

	if (!is_inside(file->input, section))
		return input_damaged(err, "it is cut short at byte %" PRIu64 ", inside %s",
				     file->input->size, what);
	if (section.size > FEATURE_MAX_BYTES)
		return input_damaged(err, "%s are over the limit of %d MB", what,
				     FEATURE_MAX_BYTES >> 20);
	start = writer_reserve(buffer, section.size);
	len = pread(file->input->fd, start, section.size, (off_t)section.offset);
	if (len < 0)
		return error_system(err, -errno, "%m");
	*bytes = (struct bytes){ start, start + len, file->swapped };
	return 0;
}

static int read_events(struct perf_data *file, struct section section, u64 entry_size,
		       struct error *err)
{
	__cleanup(writer_free) struct writer entries_buffer = {}, ids_buffer = {};
	struct bytes entries, ids;
	int r = load(file, section, "the attributes of its events", &entries_buffer, &entries, err);

	if (r == 0 && entry_size < PERF_ATTR_SIZE_VER0 + SECTION_BYTES)
		return input_damaged(err, "the attributes of its events are too short");
	while (r == 0 && bytes_left(&entries) >= entry_size) {
		struct bytes attr = bytes_part(&entries, entry_size - SECTION_BYTES);

		r = load(file, take_section(&entries), "the ids of its events", &ids_buffer, &ids,
			 err);
		r = r ?: perf_events_add(file, attr, ids, err);
	}
	return r;
}

/* The bitmap is an array of longs, whose size only shows in the other byte order. */
static void take_bitmap(struct bytes header, bool has[NR_FEATURES])
{
	struct bytes trial = header;
	unsigned int bits = (u32)bytes_u64(&trial) || !header.swapped ? 64 : 32;

	for (unsigned int base = 0; base < NR_FEATURES; base += bits) {
		u64 word = bits == 64 ? bytes_u64(&header) : bytes_u32(&header);

		for (unsigned int bit = 0; bit < bits; bit++)
			has[base + bit] = word >> bit & 1;
	}
}

static int read_features(struct perf_data *file, struct bytes bitmap, u64 offset, struct error *err)
{
	__cleanup(writer_free) struct writer buffer = {};
	bool has[NR_FEATURES];
	int r = 0;

	take_bitmap(bitmap, has);
	for (unsigned int feature = 0; r == 0 && feature < NR_FEATURES; feature++) {
		struct section section = { offset, SECTION_BYTES };
		struct bytes bytes;

		if (!has[feature])
			continue;
		offset += SECTION_BYTES;
		if (is_inside(file->input, section)) {
			r = load(file, section, "its features", &buffer, &bytes, err);
			section = r ? section : take_section(&bytes);
		}
		file->unfinished |= !is_inside(file->input, section);
		if (r < 0 || !is_inside(file->input, section) || !is_of_use(feature))
			continue;
		r = load(file, section, "its features", &buffer, &bytes, err);
		r = r ?: perf_header_take_feature(file, feature, bytes, err);
	}
	return r;
}

static int read_file_header(struct perf_data *file, struct bytes header, struct part *part,
			    struct error *err)
{
	u64 entry_size = bytes_u64(&header);
	struct section events = take_section(&header), data = take_section(&header);
	int r = read_events(file, events, entry_size, err);

	if (r < 0)
		return r;
	take_section(&header);
	if (data.offset < OLD_HEADER_BYTES || data.offset > file->input->size)
		return input_damaged(err, "its records would start at byte %" PRIu64, data.offset);
	part->offset = data.offset;
	/* perf writes the size last. */
	file->unfinished = !data.size || !is_inside(file->input, data);
	if (file->unfinished)
		return 0;
	part->end = data.offset + data.size;
	return read_features(file, header, part->end, err);
}

static int need(struct input *input, size_t size, struct error *err)
{
	ssize_t len = input_fill(input, size, err);

	if (len >= 0 && (size_t)len < size)
		return input_damaged(err, "it is cut short at byte %zd, inside its header", len);
	return MIN(len, 0);
}

int perf_header_read(struct perf_data *file, struct part *part, struct error *err)
{
	struct input *input = file->input;
	char header[HEADER_BYTES];
	u64 size;
	int r = need(input, PIPE_HEADER_BYTES, err);

	if (r < 0)
		return r;
	memcpy(&size, input_peek(input) + INPUT_MAGIC_BYTES, sizeof(size));
	part->swapped = file->swapped = size > UINT32_MAX;
	size = file->swapped ? bswap_64(size) : size;
	part->fd = input->seekable ? input->fd : -1;
	part->offset = PIPE_HEADER_BYTES;
	part->end = INT64_MAX;
	if (size == PIPE_HEADER_BYTES) {
		input_skip(input, size);
		return 0;
	}
	if (size != OLD_HEADER_BYTES && size < HEADER_BYTES)
		return input_damaged(err, "its header has a size of %" PRIu64, size);
	if (!input->seekable)
		return error_usage(err,
				   "this perf.data names its events at its end, so it cannot come "
				   "through a pipe; give the file itself, or use perf record -o -");
	size = MIN(size, HEADER_BYTES);
	r = need(input, size, err);
	if (r < 0)
		return r;
	memcpy(header, input_peek(input), size);
	return read_file_header(
		file, (struct bytes){ header + PIPE_HEADER_BYTES, header + size, file->swapped },
		part, err);
}
