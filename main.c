// SPDX-License-Identifier: GPL-2.0-only
/* Parses the command line, runs the profiler, and turns a failure into a message and a status. */
#include <fcntl.h>
#include <locale.h>
#include <poll.h>

#include <kscope/files.h>
#include "base/errand.h"
#include "base/signals.h"
#include "bpf/bpf_load.h"
#include "cli/complete.h"
#include "core/contents.h"
#include "core/dispatcher.h"
#include "core/exporting.h"
#include "cli/usage.h"
#include "symbol/symbol_server.h"
#include "cli/cmdline.h"
#include "report/output.h"

/*
 * Otherwise a perf event could become "stdout". Read-only, so that writing to what was closed
 * still fails.
 */
static void occupy_standard_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) != fd)
			exit(STATUS_FAILED);
}

static void print_error(const char *text)
{
	__cleanup(writer_free) struct writer message = {};

	writer_string(&message, "kscope: ");
	do {
		size_t len = strcspn(text, "\n");

		write_escaped(&message, text, len);
		writer_char(&message, '\n');
		text += len;
	} while (*text++);
	fputs(writer_text(&message), stderr);
}

/* The signals that would end a blocked write may themselves be blocked. */
static bool stderr_has_room(void)
{
	while (poll(&(struct pollfd){ STDERR_FILENO, POLLOUT }, 1, SIGNAL_CHECK_MS) == 0)
		if (wait_is_abandoned(0))
			return false;
	return true;
}

static int print_usage_as_error(void)
{
	__cleanup(writer_free) struct writer usage = {};

	usage_write(NULL, 0, &usage);
	fputs(writer_text(&usage), stderr);
	return STATUS_USAGE;
}

/* The first failure is the one to report. */
static int close_after(int result, struct output *output, struct error *err)
{
	__autoerror struct error later = {};
	int r = output_close(output, result ? &later : err);

	return result ?: r;
}

/* Everything that opens no device. */
static int run_tool(struct cmdline *cmdline, struct error *err)
{
	struct output *output;
	int r = output_open(&cmdline->options.output, &output, err);

	if (r < 0)
		return r;
	if (cmdline->options.help)
		usage_write(cmdline->subject ?: cmdline->monitor, output->columns,
			    &output->results);
	else if (cmdline->options.version)
		writer_string(&output->results, "kscope " KSCOPE_VERSION "\n");
	else if (!cmdline->monitor)
		r = contents_report(cmdline, output, err);
	else
		r = cmdline->monitor->run(cmdline, output, err);

	return close_after(r, output, err);
}

static int print_completions(const word_vec *words, struct error *err)
{
	struct output *output;
	int r = output_open(&(struct output_options){}, &output, err);

	if (r < 0)
		return r;
	complete(words, &output->results);
	return output_close(output, err);
}

static int serve_symbols(const word_vec *words, struct error *err)
{
	const char *program = skip_prefix(words->at[0], "--symbols=");
	struct output *output;
	int r;

	if (words->len != (program ? 1 : 2))
		return error_usage(
			err,
			"--symbols takes one program, and its queries on stdin: kscope --symbols PROGRAM");
	r = output_open(&(struct output_options){}, &output, err);
	if (r < 0)
		return r;
	r = symbol_server_run(program ?: words->at[1], stdin, &output->results, err);
	return close_after(r, output, err);
}

static int run(const word_vec *words, struct error *err)
{
	__cleanup(cmdline_freep) struct cmdline *cmdline = NULL;
	int r;

	if (complete_requested())
		return print_completions(words, err);
	if (!words->len)
		return print_usage_as_error();
	if (streq(words->at[0], "--symbols") || skip_prefix(words->at[0], "--symbols="))
		return serve_symbols(words, err);
	r = cmdline_parse(words, &cmdline, err) ?: exporting_check_output(cmdline, err);
	if (r < 0)
		return r;
	bpf_show_logs(cmdline->options.output.verbosity >= VERBOSE_NOTICES);
	if (cmdline->options.help || cmdline->options.version || !cmdline->monitor ||
	    cmdline->monitor->run)
		return run_tool(cmdline, err);
	return dispatcher_run(cmdline, err);
}

int main(int argc, char **argv)
{
	const word_vec words = { .at = (const char **)argv + 1, .len = MAX(argc - 1, 0) };
	__autoerror struct error err = {};
	int r;

	occupy_standard_descriptors();
	/* Only for the width of characters: numbers and messages stay the same everywhere. */
	setlocale(LC_CTYPE, "");

	r = run(&words, &err);
	if (r >= 0)
		return r;
	if (r == -EMFILE && err.text)
		error_append(&err, "; raise the limit with ulimit -n");
	if (errand_timeouts() && err.text && !strstr(err.text, STALLED_FILESYSTEM))
		error_append(&err, "\nA file could not be read: " STALLED_FILESYSTEM
				   ", or its process is stuck. kscope why -p PID shows where");
	if (stderr_has_room())
		print_error(err.text ?: strerror(-r));
	return err.status ?: STATUS_FAILED;
}
