// SPDX-License-Identifier: GPL-2.0-only
#include "report/output.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/ioctl.h>

#include <kscope/files.h>
#include "base/spool.h"

#define GAPS_MAX 64
#define PROGRESS_COLUMNS 36

static bool wants_escapes(void)
{
	return !*(getenv("NO_COLOR") ?: "") && !streq(getenv("TERM") ?: "", "dumb");
}

int output_open(const struct output_options *options, struct output **output, struct error *err)
{
	int fd = options->path ? log_file_open(options->path, "-o", true, err) : STDOUT_FILENO;
	bool json = options->format == FORMAT_JSON;
	struct output *out;

	if (fd < 0)
		return fd;

	out = NEW(struct output);
	out->path = options->path;
	out->format = options->format;
	out->verbosity = options->verbosity;
	out->results = (struct writer){ .spool = spool_new(), .fd = fd };
	/* -o takes the messages too, unless they would spoil its JSON. */
	out->messages = (struct writer){
		.spool = out->results.spool,
		.fd = options->path && !json ? fd : STDERR_FILENO,
	};
	out->text = json ? &out->messages : &out->results;
	out->terminal = !json && isatty(fd) && wants_escapes();
	output_measure_terminal(out);

	/* The default 64 KB makes the two ends take turns, at a context switch each time. */
	fcntl(fd, F_SETPIPE_SZ, 1 << 20);
	*output = out;
	return 0;
}

int output_close(struct output *output, struct error *err)
{
	const char *name = output->path ?: "stdout";
	int r;

	output_flush(output);
	spool_sync(output->results.spool);
	r = spool_error(output->results.spool);
	spool_free(output->results.spool);
	if (output->path && r != -ETIMEDOUT && close(output->results.fd) < 0 && !r)
		r = -errno;
	writer_free(&output->results);
	writer_free(&output->messages);
	writer_free(&output->discarded);
	string_vec_free(&output->gaps);
	string_vec_free(&output->files);
	free(output);

	if (r == -ETIMEDOUT)
		return error_system(err, r,
				    "the reader of %s has stalled, so the last results are lost; "
				    "write to a file with -o",
				    name);
	if (r < 0 && r != -EPIPE)
		return error_system(err, r,
				    "cannot write to %s: %s; the results are incomplete, so send "
				    "them elsewhere with -o",
				    name, strerror(-r));
	return 0;
}

void output_flush(struct output *output)
{
	writer_flush(&output->results);
	writer_flush(&output->messages);
}

bool output_broken(struct output *output)
{
	return spool_error(output->results.spool) < 0;
}

bool output_is_empty(const struct output *output)
{
	return !output->results.len && !output->results.flushed;
}

void output_reopen(struct output *output)
{
	__autoerror struct error err = {};
	__autoclose int fd = -1;

	if (!output->path)
		return;
	fd = log_file_open(output->path, "-o", false, &err);
	if (fd < 0) {
		output_warn(output, "still writing to the old file: %s", err.text);
		return;
	}
	writer_sync(&output->results);
	dup3(fd, output->results.fd, O_CLOEXEC);
}

void output_measure_terminal(struct output *output)
{
	struct winsize size = {};

	ioctl(output->results.fd, TIOCGWINSZ, &size);
	output->columns = size.ws_col;
	output->rows = size.ws_row;
	size.ws_col = 0;
	ioctl(output->messages.fd, TIOCGWINSZ, &size);
	output->progress_columns = wants_escapes() && output->verbosity >= 0 ? size.ws_col : 0;
}

bool output_shows_prose(const struct output *output)
{
	return output->format == FORMAT_TEXT;
}

struct writer *output_prose(struct output *output)
{
	output->discarded.len = 0;
	return output_shows_prose(output) ? &output->results : &output->discarded;
}

size_t output_default_rows(const struct output *output, size_t for_reading)
{
	return output->format == FORMAT_TEXT ? for_reading : SIZE_MAX;
}

static void say_to(struct output *output, struct writer *out, const char *text)
{
	writer_string(out, "kscope: ");
	write_escaped(out, text, strlen(text));
	writer_char(out, '\n');
	output_flush(output);
	writer_flush(out);
}

static void say(struct output *output, const char *text)
{
	say_to(output, &output->messages, text);
}

#define FORMAT_MESSAGE(message, format)                    \
	__cleanup(writer_free) struct writer message = {}; \
	do {                                               \
		va_list args;                              \
                                                           \
		va_start(args, format);                    \
		writer_vprintf(&message, format, args);    \
		va_end(args);                              \
	} while (0)

void output_notice(struct output *output, const char *format, ...)
{
	FORMAT_MESSAGE(message, format);

	if (output->verbosity >= VERBOSE_NOTICES)
		say(output, writer_text(&message));
}

void output_warn(struct output *output, const char *format, ...)
{
	FORMAT_MESSAGE(message, format);

	if (output->verbosity >= 0)
		say(output, writer_text(&message));
}

void output_say(struct output *output, const char *format, ...)
{
	FORMAT_MESSAGE(message, format);

	say(output, writer_text(&message));
}

bool output_shows_hints(const struct output *output)
{
	return output->verbosity >= VERBOSE_NOTICES ||
	       (output->verbosity >= 0 && isatty(STDERR_FILENO));
}

void output_hint(struct output *output, const char *format, ...)
{
	__cleanup(writer_free) struct writer terminal = { .spool = output->results.spool,
							  .fd = STDERR_FILENO };
	FORMAT_MESSAGE(message, format);

	if (output->verbosity >= 0 && isatty(terminal.fd))
		say_to(output, &terminal, writer_text(&message));
	else if (output->verbosity >= VERBOSE_NOTICES)
		say(output, writer_text(&message));
}

void output_gap(struct output *output, const char *format, ...)
{
	FORMAT_MESSAGE(message, format);
	const char *text = output->gaps.len < GAPS_MAX ? writer_text(&message) :
							 "there are more gaps than can be listed";

	vec_for_each(gap, &output->gaps)
		if (streq(*gap, text))
			return;
	vec_push(&output->gaps, xstrdup(text));
	say(output, text);
}

void output_files(struct output *output, const string_vec *paths)
{
	vec_for_each(path, paths) {
		vec_push(&output->files, xstrdup(*path));
		if (output->format == FORMAT_JSON || output->verbosity < 0)
			continue;
		writer_string(&output->results, "wrote ");
		write_escaped(&output->results, *path, strlen(*path));
		writer_char(&output->results, '\n');
	}
}

void output_progress(struct output *output, const char *text)
{
	/* The cursor is saved and restored, so the command's own output goes on undisturbed. */
	if (output->progress_columns > PROGRESS_COLUMNS)
		writer_printf(&output->messages, "\0337\033[%uG%*.*s\0338",
			      output->progress_columns - PROGRESS_COLUMNS, PROGRESS_COLUMNS,
			      PROGRESS_COLUMNS, text);
}

void output_marker(struct output *output, u64 time_ns, u64 wall_ns, const char *text, size_t len)
{
	struct writer *out = &output->results;

	if (output->format == FORMAT_JSON) {
		writer_string(out, "{\"type\":\"marker\",\"time_ns\":");
		writer_u64(out, time_ns);
		writer_string(out, ",\"text\":");
		write_json_string(out, text, len);
		writer_char(out, '}');
	} else {
		write_wall_time(out, wall_ns);
		writer_char(out, ' ');
		write_escaped(out, text, len);
	}
	writer_char(out, '\n');
}

static void write_json_list(struct writer *out, const char *name, const string_vec *items)
{
	writer_printf(out, ",\"%s\":[", name);
	vec_for_each(item, items) {
		if (item != items->at)
			writer_char(out, ',');
		write_json_string(out, *item, strlen(*item));
	}
	writer_char(out, ']');
}

void output_pair(struct output *output, u64 delay_ns, const char *heading)
{
	struct writer *out = &output->results;

	if (output->format == FORMAT_JSON) {
		writer_string(out, "{\"type\":\"pair\",\"delay_ns\":");
		writer_u64(out, delay_ns);
		writer_string(out, "}\n");
	} else if (heading) {
		write_escaped(out, heading, strlen(heading));
		writer_char(out, '\n');
	} else {
		writer_string(out, "delay ");
		write_microseconds(out, delay_ns);
		writer_string(out, " us\n");
	}
}

static void write_unpaired_text(const struct summary *summary, struct writer *out)
{
	bool any = false;

	for (const struct summary_count *each = summary->unpaired; each->name; each++) {
		if (!each->count)
			continue;
		writer_printf(out, "%s%" PRIu64 " ",
			      any ? ", " : "Starts without a pair: ", each->count);
		for (const char *at = each->name; *at; at++)
			writer_char(out, *at == '_' ? ' ' : *at);
		any = true;
	}
	writer_repeat(out, '\n', any);
}

static void write_unpaired_json(const struct summary *summary, struct writer *out)
{
	for (const struct summary_count *each = summary->unpaired; each->name; each++)
		writer_printf(out, "%s\"%s\":%" PRIu64,
			      each == summary->unpaired ? ",\"unpaired\":{" : ",", each->name,
			      each->count);
	writer_repeat(out, '}', summary->unpaired->name != NULL);
}

void output_summary(struct output *output, const struct summary *summary)
{
	struct writer *out = &output->results;

	if (output->format != FORMAT_JSON) {
		write_unpaired_text(summary, out);
		return;
	}
	writer_printf(out, "{\"type\":\"summary\",\"engine\":\"%s\",\"events\":", summary->engine);
	writer_u64(out, summary->events);
	writer_string(out, ",\"lost\":");
	writer_u64(out, summary->lost);
	writer_printf(out, ",\"stop\":\"%s\"", summary->stop);
	write_json_list(out, "gaps", &output->gaps);
	write_unpaired_json(summary, out);
	if (summary->stacks)
		writer_printf(out, ",\"stacks\":%" PRIu64 ",\"cut_stacks\":%" PRIu64,
			      summary->stacks, summary->cut_stacks);
	if (output->files.len)
		write_json_list(out, "files", &output->files);
	writer_string(out, "}\n");
}

void output_end_tool(struct output *output, bool failed)
{
	output_summary(output,
		       &(struct summary){ .engine = "none", .stop = failed ? "error" : "exited" });
}
