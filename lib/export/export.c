// SPDX-License-Identifier: GPL-2.0-only
#include "export/export.h"

#include <kscope/timeline.h>
#include "export/formats.h"

/* Beyond either, intervals would be slivers, and the picture shows the run as a whole. */
#define PICTURE_MAX_INTERVALS 100
#define PICTURE_MAX_LABELS (1 << 22)

struct export_format {
	const char *suffix;
	const char *description;
	/* NULL for the trace, which is not made from a profile. */
	void (*write)(const struct profile *profile, struct outfile *file);
	unsigned int file_flags;
	bool timeline;
};

static const struct export_format formats[] = {
	{ ".folded", "folded stacks", folded_write },
	{ ".svg", "flame graph", flame_write },
	{ ".html", "a page with flame graphs", html_write },
	{ ".pb.gz", "pprof", pprof_write, OUTFILE_GZIP },
	{ ".json.gz", "Firefox Profiler", firefox_write, OUTFILE_GZIP, .timeline = true },
	{ ".json", "Firefox Profiler", firefox_write, .timeline = true },
	{ PERFETTO_SUFFIX, "Perfetto" },
};

struct export_file {
	struct outfile *file;
	const struct export_format *format; /* NULL for the files of --flame-graph */
};

struct exports {
	VEC(struct export_file) files;
	struct outfile *trace;
	/* --flame-graph. Each may be NULL, and belongs to `files`. */
	struct outfile *stacks, *picture;
	enum path_style style;
	bool by_interval;
	const char *by_default;
	u64 nr_intervals;
	struct interval_end ended;
	struct paths intervals; /* for the picture */
};

static bool has_suffix(const char *text, const char *suffix)
{
	size_t len = strlen(text), suffix_len = strlen(suffix);

	return len >= suffix_len && streq(text + len - suffix_len, suffix);
}

static const struct export_format *find_format(const char *path)
{
	for (const struct export_format *format = formats; format < formats + ARRAY_SIZE(formats);
	     format++)
		if (has_suffix(path, format->suffix))
			return format;
	return NULL;
}

const char *export_suffix(const char *path)
{
	const struct export_format *format = find_format(path);

	return format ? format->suffix : "";
}

static int unknown_suffix(const char *path, struct error *err)
{
	const char *name = basename(path), *suffix = strrchr(name, '.') ?: name + strlen(name);
	struct nearest nearest;

	if (streq(suffix, ".gz"))
		suffix = memrchr(name, '.', suffix - name) ?: suffix;
	nearest = (struct nearest){ .word = suffix };
	for (size_t i = 0; *suffix && i < ARRAY_SIZE(formats); i++)
		nearest_offer(&nearest, formats[i].suffix);
	error_set(err, STATUS_USAGE, "--export: the file's suffix names no format");
	nearest_suggest(&nearest, "", err);
	error_point_at(err, path, suffix - path, strlen(suffix));
	error_append(err, "\nEnd the name in one of:");
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		error_append(err, "\n  %-10s%s", formats[i].suffix, formats[i].description);
	error_append(err, "\n  %-10s%s", RECORDING_SUFFIX, "a recording, for --input");
	return -EINVAL;
}

/* What the user did not name in full is not replaced without a copy. */
static unsigned int flags_of(const struct exports *exports, const char *path,
			     const struct export_format *format)
{
	bool named = format && path != exports->by_default;

	return (format ? format->file_flags : 0) | (named ? 0 : OUTFILE_KEEP_OLD);
}

static int open_file(const struct exports *exports, const char *path,
		     const struct export_format *format, struct outfile **file, struct error *err)
{
	int ret = outfile_open(path, flags_of(exports, path, format), file, err);

	if (ret && path == exports->by_default)
		error_append(err, ", with --export DIR/%s", path);
	return ret;
}

static int add_file(struct exports *exports, const char *path, const struct export_format *format,
		    struct outfile **added, struct error *err)
{
	__cleanup(outfile_freep) struct outfile *file = NULL;
	int ret = open_file(exports, path, format, &file, err);

	if (ret)
		return ret;
	vec_for_each(other, &exports->files)
		if (outfile_same(file, other->file))
			return error_usage(err, "%s would be written twice; give each its own name",
					   path);
	if (added)
		*added = file;
	vec_push(&exports->files, (struct export_file){ TAKE(file), format });
	return 0;
}

static int add_export(struct exports *exports, const char *path, struct error *err)
{
	const struct export_format *format = find_format(path);

	if (!format)
		return unknown_suffix(path, err);
	if (format->write)
		return add_file(exports, path, format, NULL, err);
	if (exports->trace)
		return error_usage(err, "a run writes one Perfetto trace; leave out %s or %s",
				   exports->trace->path, path);
	return open_file(exports, path, format, &exports->trace, err);
}

static int add_flame_graph(struct exports *exports, const char *name, struct writer *text,
			   struct error *err)
{
	__autofree char *stacks = xasprintf("%s.folded", name);
	__autofree char *picture = xasprintf("%s.svg", name);
	/* Redirected to a file it is no device, and has to keep its place in the other output. */
	bool dev_stdout = streq(name, "/dev/stdout");

	exports->style = dev_stdout || is_stream(name) ? PATHS_OFFSETS : PATHS_FOLDED;
	if (dev_stdout || !name[0]) {
		if (!text)
			return error_usage(err,
					   "--flame-graph cannot share stdout with --format json; "
					   "give it a file's name");
		exports->stacks = outfile_for_text(text);
		vec_push(&exports->files, (struct export_file){ exports->stacks });
		return 0;
	}
	if (exports->style == PATHS_OFFSETS)
		return add_file(exports, name, NULL, &exports->stacks, err);
	if (!basename(name)[0])
		return error_usage(err, "--flame-graph %s names a directory; try %sprofile", name,
				   name);
	return add_file(exports, stacks, NULL, &exports->stacks, err) ?:
		       add_file(exports, picture, NULL, &exports->picture, err);
}

int exports_open(const struct export_options *options, struct exports **opened, struct error *err)
{
	struct exports *exports = NEW(struct exports);
	int ret = 0;

	exports->by_interval = options->intervals;
	exports->by_default = options->by_default;
	paths_init(&exports->intervals, PATHS_PICTURE);
	for (size_t i = 0; !ret && i < options->nr_paths; i++)
		ret = add_export(exports, options->paths[i], err);
	if (!ret && options->flame_graph)
		ret = add_flame_graph(exports, options->flame_graph, options->text, err);
	if (ret)
		exports_free(exports);
	else
		*opened = exports;
	return ret;
}

void exports_free(struct exports *exports)
{
	if (!exports)
		return;
	vec_for_each(export, &exports->files)
		outfile_free(export->file);
	vec_free(&exports->files);
	outfile_free(exports->trace);
	paths_free(&exports->intervals);
	free(exports);
}

struct outfile *exports_trace(const struct exports *exports)
{
	return exports->trace;
}

bool exports_replace(const struct exports *exports, int fd)
{
	vec_for_each(export, &exports->files)
		if (outfile_replaces(export->file, fd))
			return true;
	return exports->trace && outfile_replaces(exports->trace, fd);
}

bool exports_need_profile(const struct exports *exports)
{
	return exports->files.len;
}

bool exports_need_timeline(const struct exports *exports)
{
	vec_for_each(export, &exports->files)
		if (export->format && export->format->timeline)
			return true;
	return false;
}

static void write_stacks(struct exports *exports, struct profile *profile,
			 const struct interval_end *ended)
{
	__cleanup(paths_free) struct paths paths;

	paths_init(&paths, exports->style);
	paths_add(&paths, profile, ended);
	folded_write_paths(&paths, exports->stacks);
	outfile_flush(exports->stacks);
}

static bool picture_has_intervals(const struct exports *exports)
{
	return exports->picture && exports->nr_intervals &&
	       exports->nr_intervals <= PICTURE_MAX_INTERVALS &&
	       exports->intervals.labels.len <= PICTURE_MAX_LABELS;
}

static void end_interval(struct exports *exports, struct profile *profile)
{
	struct tally *tally;

	write_stacks(exports, profile, &exports->ended);
	exports->nr_intervals++;
	if (picture_has_intervals(exports))
		paths_add(&exports->intervals, profile, &exports->ended);
	hash_for_each(tally, &profile->tallies)
		tally->reported = tally->total;
}

void exports_set_time(struct exports *exports, u64 wall_ns, u64 stamp)
{
	struct interval_end *ended = &exports->ended;
	time_t second = wall_ns / NSEC_PER_SEC;
	struct tm local;

	if (!wall_ns) {
		*ended = (struct interval_end){ "undated" };
		snprintf(ended->time, sizeof(ended->time), "@%llu",
			 (unsigned long long)(stamp / NSEC_PER_SEC));
		return;
	}
	localtime_r(&second, &local);
	strftime(ended->date, sizeof(ended->date), "%F", &local);
	strftime(ended->time, sizeof(ended->time), "%T", &local);
}

int exports_end_interval(struct exports *exports, struct profile *profile, struct error *err)
{
	if (!exports->stacks)
		return 0;
	end_interval(exports, profile);
	return outfile_check(exports->stacks, err);
}

static void finish_flame_graph(struct exports *exports, struct profile *profile)
{
	if (exports->by_interval || exports->nr_intervals)
		end_interval(exports, profile);
	else
		write_stacks(exports, profile, NULL);
	if (picture_has_intervals(exports))
		flame_write_paths(profile, &exports->intervals, exports->picture);
	else if (exports->picture)
		flame_write(profile, exports->picture);
}

int exports_write(struct exports *exports, struct profile *profile, string_vec *written,
		  struct error *err)
{
	int ret = 0;

	vec_for_each(export, &exports->files) {
		if (export->format)
			export->format->write(profile, export->file);
		else if (export->file == exports->stacks)
			finish_flame_graph(exports, profile);
		ret = outfile_commit(export->file, written, err) ?: ret;
	}
	return ret;
}
