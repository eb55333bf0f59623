// SPDX-License-Identifier: GPL-2.0-only
/* A recording, from the file to the last report of each of several profilers. */
#include <sys/mman.h>

#include "cli/cmdline.h"
#include "core/contents.h"
#include "core/dispatcher.h"
#include "fuzz.h"
#include "report/output.h"

/* Each is followed by the input and the output. */
static const char *const runs[][8] = {
	{ NULL },
	{ "trace", "-g" },
	{ "trace", "-p", "10", "--from", "1ms", "--to", "1s" },
	{ "top", "--cgroups", "web", "-i", "1h" },
	{ "syscalls", "--than", "1", "-i", "1h" },
	{ "rundelay", "--detail", "--than", "1", "-i", "1h" },
	{ "task-state", "-i", "1h" },
	{ "oncpu", "-i", "1h" },
	{ "profile", "--functions" },
	{ "why", "-p", "11" },
	{ "why", "-t", "12", "--from", "1ms", "--to", "3ms" },
	{ "rundelay", "--than", "1", "--from", "1ms" },
};

static int describe(struct cmdline *cmdline, struct error *err)
{
	__autoerror struct error closing = {};
	struct output *output;
	int r = output_open(&cmdline->options.output, &output, err);

	assert(r == 0);
	r = contents_report(cmdline, output, err);
	output_close(output, &closing);
	return r;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	__autoclose int fd = memfd_create("recording", MFD_CLOEXEC);
	__autofree char *path = xasprintf("/proc/self/fd/%d", fd);
	const char *const rest[] = { "--input", path, "-o", "/dev/null" };
	__cleanup(cmdline_freep) struct cmdline *cmdline = NULL;
	__autoerror struct error err = {};
	__autovec word_vec words = {};
	u8 choice;

	fuzz_take(&data, &size, &choice, sizeof(choice));
	if (write(fd, data, size) != (ssize_t)size)
		abort();
	for (const char *const *word = runs[choice % ARRAY_SIZE(runs)]; *word; word++)
		vec_push(&words, *word);
	for (size_t i = 0; i < ARRAY_SIZE(rest); i++)
		vec_push(&words, rest[i]);
	if (cmdline_parse(&words, &cmdline, &err) < 0)
		abort();
	fuzz_accepted(cmdline->monitor ? dispatcher_run(cmdline, &err) : describe(cmdline, &err),
		      &err);
	return 0;
}
