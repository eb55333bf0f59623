// SPDX-License-Identifier: GPL-2.0-only
/* What can be done with these events? Commands to fill in, and the events' fields. */
#include <kscope/tool.h>

static int help_run(const struct cmdline *cmdline, struct output *output, struct error *err)
{
	return files_with_machine(cmdline, output, cmdline_write_templates, err);
}

static const char *const examples[] = {
	"-e sched:sched_switch help",
	"top -e irq:irq_handler_entry -i 500 help",
	"help num-dist",
	NULL,
};

MONITOR(help) = {
	.name = "help",
	.summary = "Show commands to fill in, and the fields of events",
	.description = "Add the word help to a command line, and nothing is run. kscope prints "
		       "the line again with the rest of what the profiler takes, then the format "
		       "of each -e event. Without a profiler it does so for each one that takes "
		       "the options given.",
	.examples = examples,
	.flags = MONITOR_KEYWORD,
	.words_hint = "[PROFILER]",
	.run = help_run,
};
