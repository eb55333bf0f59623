// SPDX-License-Identifier: GPL-2.0-only
#include "core/recording.h"

#include "core/usage.h"

#define SERVED_BY_DEFAULT "profile.json.gz"

static bool has_suffix(const char *text, const char *suffix)
{
	size_t len = strlen(text), suffix_len = strlen(suffix);

	return len >= suffix_len && streq(text + len - suffix_len, suffix);
}

bool recording_wanted(const struct cmdline *cmdline)
{
	const struct common_options *options = &cmdline->options;

	return options->exports.len || options->flame_graph || options->serve ||
	       cmdline->monitor->default_export;
}

static char *make_title(const struct cmdline *cmdline)
{
	struct writer title = {};

	if (!cmdline->command.len)
		return xasprintf("kscope %s", cmdline->monitor->name);
	vec_for_each(word, &cmdline->command) {
		writer_string(&title, title.len ? " " : "");
		write_shell_word(&title, *word);
	}
	writer_text(&title);
	return title.buf;
}

int recording_open(struct recording *recording, const struct cmdline *cmdline,
		   struct output *output, struct error *err)
{
	const struct common_options *options = &cmdline->options;
	word_vec *paths = &recording->paths;

	if (!recording_wanted(cmdline))
		return 0;
	vec_for_each(path, &options->exports)
		vec_push(paths, *path);
	if (!paths->len && !options->flame_graph && cmdline->monitor->default_export)
		vec_push(paths, cmdline->monitor->default_export);
	vec_for_each(path, paths)
		if (options->serve && (has_suffix(*path, ".json") || has_suffix(*path, ".json.gz")))
			recording->served = *path;
	if (options->serve && !recording->served)
		vec_push(paths, recording->served = SERVED_BY_DEFAULT);

	recording->title = make_title(cmdline);
	return exports_open(
		&(struct export_options){ paths->at, paths->len, options->flame_graph,
					  output->format == FORMAT_JSON ? NULL : output->text,
					  options->interval_ns > 0 },
		&recording->exports, err);
}

void recording_start(struct recording *recording, struct profile_spec spec, struct machine *machine,
		     struct event_clock *clock)
{
	if (!recording->exports)
		return;
	spec.title = recording->title;
	spec.start_ns = event_clock_now(clock);
	spec.start_wall_ns = event_clock_wall(clock, spec.start_ns);
	spec.timeline = exports_need_timeline(recording->exports);
	recording->profile = profile_new(&spec, machine->stacks);
}

int recording_end_interval(struct recording *recording, struct error *err)
{
	return recording->profile ?
		       exports_end_interval(recording->exports, recording->profile, err) :
		       0;
}

int recording_write(struct recording *recording, struct output *output, struct error *err)
{
	__cleanup(string_vec_free) string_vec written = {};
	__cleanup(string_vec_free) string_vec gaps = {};
	int r;

	if (!recording->profile)
		return 0;
	r = exports_write(recording->exports, recording->profile, &written, err);
	output_files(output, &written);
	profile_shortcomings(recording->profile, &gaps);
	vec_for_each(gap, &gaps)
		output_gap(output, "%s", *gap);
	return r;
}

void recording_free(struct recording *recording)
{
	if (recording->profile)
		profile_free(recording->profile);
	if (recording->exports)
		exports_free(recording->exports);
	vec_free(&recording->paths);
	free(recording->title);
}
