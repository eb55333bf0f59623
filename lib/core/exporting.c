// SPDX-License-Identifier: GPL-2.0-only
#include "core/exporting.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <kscope/files.h>
#include "cli/cmdline.h"
#include "core/monitor.h"
#include "export/perfetto/perfetto.h"
#include "export/profile.h"
#include "report/output.h"

#define SERVED_BY_DEFAULT "profile.json.gz"

/* A file's profile can be asked for at any time, and its tables may be all that is wanted. */
static const char *default_export(const struct cmdline *cmdline)
{
	const struct common_options *options = &cmdline->options;

	if (options->recording || (options->input && !monitor_makes_timeline(cmdline->monitor)))
		return NULL;
	return cmdline->monitor->default_export;
}

static bool wants_files(const struct cmdline *cmdline)
{
	const struct common_options *options = &cmdline->options;

	return options->exports.len || options->flame_graph || options->serve ||
	       default_export(cmdline);
}

bool exporting_wanted(const struct cmdline *cmdline)
{
	bool has_stacks =
		cmdline->options.callchain.all_events || cmdline->monitor->flags & MONITOR_TICKS;

	return wants_files(cmdline) ||
	       (cmdline->options.input && cmdline->monitor->default_export) ||
	       (cmdline_listens(cmdline) && has_stacks) ||
	       (cmdline->options.recording && cmdline->monitor->flags & MONITOR_TICKS);
}

char *exporting_title(const struct cmdline *cmdline, struct machine *machine)
{
	struct writer title = {};

	if (machine_about(machine, "title"))
		return xstrdup(machine_about(machine, "title"));
	if (!cmdline->command.len)
		return xasprintf("kscope %s", cmdline->monitor->name);
	vec_for_each(word, &cmdline->command) {
		writer_string(&title, title.len ? " " : "");
		write_shell_word(&title, *word);
	}
	writer_text(&title);
	return title.buf;
}

/* To perf, -o is the profile's file. */
static void hint_at_export(struct output *output)
{
	const char *path = output->path;

	if (!path || output->format != FORMAT_TEXT)
		return;
	if (*export_suffix(path) || streq(strrchr(path, '.') ?: "", RECORDING_SUFFIX))
		output_hint(output, "-o writes plain text; did you mean %s--export %s?",
			    streq(export_suffix(path), ".json") ? "--format json, or " : "", path);
	else if (streq(basename(path), "perf.data"))
		output_hint(
			output,
			"-o writes plain text, and nothing writes perf's format; for a profile, give --export, as in --export cpu.svg");
}

int exporting_check_output(const struct cmdline *cmdline, struct error *err)
{
	const char *path = cmdline->options.output.path, *flame = cmdline->options.flame_graph;
	struct stat status;

	if (!path || stat(path, &status) || !status.st_size)
		return 0;
	if (streq(strrchr(path, '.') ?: "", RECORDING_SUFFIX))
		return error_usage(
			err,
			"%s is a recording, which -o would spoil by appending text; to replace it, write --export %s",
			path, path);
	if (!streq(export_suffix(path), ".folded") || (flame && !*flame))
		return 0;
	return error_usage(err,
			   "%s is a profile, which -o would spoil by appending text; to "
			   "replace it, write --export %s",
			   path, path);
}

static bool is_file_at(const char *path, int fd)
{
	__autoclose int there = path ? open(path, O_PATH | O_CLOEXEC) : -1;

	return same_regular_file(there, fd);
}

int prof_dev_check_own_file(struct prof_dev *dev, const char *option, int fd, struct error *err)
{
	const char *clash =
		is_file_at(dev->options->recording, fd) ? dev->options->recording : NULL;

	vec_for_each(path, &dev->options->exports)
		if (is_file_at(*path, fd))
			clash = *path;
	return clash ? error_usage(
			       err,
			       "--export %s would replace what %s writes; give each its own file",
			       clash, option) :
		       0;
}

int exporting_open(struct exporting *exporting, const struct cmdline *cmdline,
		   struct machine *machine, struct output *output, struct error *err)
{
	const struct common_options *options = &cmdline->options;
	word_vec *paths = &exporting->paths;
	const char *by_default = NULL;
	int r;

	hint_at_export(output);
	if (!exporting_wanted(cmdline))
		return 0;
	exporting->title = exporting_title(cmdline, machine);
	if (!wants_files(cmdline))
		return 0;
	vec_for_each(path, &options->exports)
		vec_push(paths, *path);
	if (!paths->len && !options->flame_graph && default_export(cmdline))
		vec_push(paths, by_default = default_export(cmdline));
	vec_for_each(path, paths)
		if (options->serve && skip_prefix(export_suffix(*path), ".json"))
			exporting->served = *path;
	if (options->serve && !exporting->served)
		vec_push(paths, by_default = exporting->served = SERVED_BY_DEFAULT);

	vec_for_each(path, paths)
		if (streq(export_suffix(*path), PERFETTO_SUFFIX) &&
		    (cmdline->monitor->flags & MONITOR_PLAN))
			return error_usage(err,
					   "%s adds events up, so it has no timeline for %s; "
					   "export .svg or .pb.gz, or give the events to trace",
					   cmdline->monitor->name, *path);

	r = exports_open(
		&(struct export_options){
			.paths = paths->at,
			.nr_paths = paths->len,
			.flame_graph = options->flame_graph,
			.text = output->format == FORMAT_JSON ? NULL : output->text,
			.intervals = options->interval_ns > 0,
			.by_default = by_default,
		},
		&exporting->exports, err);
	if (r == 0 && output->path && exports_replace(exporting->exports, output->results.fd))
		return error_usage(err,
				   "the profile would replace the text that -o writes to %s; "
				   "leave out -o, or give it another file",
				   output->path);
	return r;
}

static struct profile_spec spec_from_now(const struct exporting *exporting,
					 struct event_clock *clock)
{
	struct profile_spec spec = exporting->dev->profile;

	spec.title = exporting->title;
	spec.arch = machine_about(exporting->dev->machine, "machine");
	spec.start_ns = event_clock_now(clock);
	spec.start_wall_ns = event_clock_wall(clock, spec.start_ns);
	return spec;
}

void exporting_start(struct exporting *exporting, struct prof_dev *dev, struct event_clock *clock)
{
	struct profile_spec spec;
	struct outfile *file;

	exporting->dev = dev;
	exporting->clock = clock;
	if (!exporting->exports)
		return;
	spec = spec_from_now(exporting, clock);
	spec.timeline = exports_need_timeline(exporting->exports);
	if (exports_need_profile(exporting->exports))
		exporting->profile = profile_new(&spec, dev->machine->stacks);

	file = exports_trace(exporting->exports);
	if (!file)
		return;
	exporting->trace = perfetto_new(&(struct perfetto_spec){
		.file = file,
		.window = exporting->window,
		.profile = spec,
		.machine = dev->machine,
		.clock = clock,
	});
	perfetto_declare(exporting->trace, &dev->events, dev->target->kind == TARGET_CPUS);
}

struct profile *exporting_begin_excerpt(struct exporting *exporting, struct event_clock *clock)
{
	struct profile_spec spec = spec_from_now(exporting, clock);

	vec_push(&exporting->excerpts, profile_new(&spec, exporting->dev->machine->stacks));
	return *vec_last(&exporting->excerpts);
}

void exporting_end_excerpt(struct exporting *exporting, struct profile *excerpt)
{
	vec_for_each(each, &exporting->excerpts)
		if (*each == excerpt)
			vec_swap_remove(&exporting->excerpts, each);
	profile_free(excerpt);
}

static void set_time(struct exporting *exporting)
{
	u64 now_ns = prof_dev_now(exporting->dev);

	exports_set_time(exporting->exports, event_clock_wall(exporting->clock, now_ns),
			 event_clock_stamp(exporting->clock, now_ns));
}

int exporting_end_interval(struct exporting *exporting, struct error *err)
{
	if (!exporting->profile)
		return 0;
	set_time(exporting);
	return exports_end_interval(exporting->exports, exporting->profile, err);
}

int exporting_write(struct exporting *exporting, struct output *output, struct error *err)
{
	__cleanup(string_vec_free) string_vec written = {};
	__cleanup(string_vec_free) string_vec gaps = {};
	int r = 0;

	if (exporting->trace) {
		r = perfetto_finish(exporting->trace, prof_dev_now(exporting->dev), &written, err);
		perfetto_gaps(exporting->trace, &gaps);
	}
	if (exporting->profile) {
		set_time(exporting);
		r = exports_write(exporting->exports, exporting->profile, &written, err) ?: r;
		profile_gaps(exporting->profile, &gaps);
	}
	output_files(output, &written);
	vec_for_each(gap, &gaps)
		output_gap(output, "%s", *gap);
	return r;
}

void exporting_free(struct exporting *exporting)
{
	if (exporting->profile)
		profile_free(exporting->profile);
	if (exporting->trace)
		perfetto_free(exporting->trace);
	if (exporting->exports)
		exports_free(exporting->exports);
	vec_free(&exporting->excerpts);
	vec_free(&exporting->paths);
	free(exporting->title);
}
