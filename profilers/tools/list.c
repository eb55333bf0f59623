// SPDX-License-Identifier: GPL-2.0-only
/* Which tracepoints exist? */
#include <fnmatch.h>

#include <kscope/tool.h>

static bool matches(const char *event, const char *pattern)
{
	if (!strpbrk(pattern, "*?["))
		return strstr(event, pattern);
	return fnmatch(pattern, event, 0) == 0 || fnmatch(pattern, strchr(event, ':') + 1, 0) == 0;
}

static void write_event(struct output *output, const char *event)
{
	output_row(output, "list", 0,
		   (struct datum[]){ datum_text(COLUMN_KEY, "event", event), {} });
	writer_printf(output_prose(output), "%s\n", event);
}

static void warn_of_no_match(struct output *output, const string_vec *events, const char *pattern)
{
	struct nearest nearest = { .word = pattern };

	vec_for_each(event, events)
		nearest_offer(&nearest, strchr(pattern, ':') ? *event : strchr(*event, ':') + 1);
	if (nearest.best)
		output_warn(output, "no event matches '%s'; did you mean %s?", pattern,
			    nearest.best);
	else
		output_warn(output, "no event matches '%s'", pattern);
}

static int list_run(const struct cmdline *cmdline, struct output *output, struct error *err)
{
	__cleanup(string_vec_free) string_vec events = {};
	const char *pattern = cmdline->words.len ? cmdline->words.at[0] : "";
	size_t nr_listed = 0;
	int r = tracefs_list_events(&events, err);

	if (r < 0)
		return r;
	vec_for_each(event, &events) {
		if (matches(*event, pattern)) {
			write_event(output, *event);
			nr_listed++;
		}
	}
	if (!nr_listed)
		warn_of_no_match(output, &events, pattern);
	output_end_tool(output, false);
	output_page(output, nr_listed);
	return 0;
}

static const char *const examples[] = {
	"list sched",
	"list 'syscalls:sys_enter_*at'",
	NULL,
};

MONITOR(list) = {
	.name = "list",
	.summary = "List the tracepoints of this kernel",
	.description = "Prints SYS:NAME for each tracepoint, in byte order. PATTERN keeps those "
		       "that contain it; if it has *, ? or [ it is a glob, which must match all of "
		       "SYS:NAME or of NAME. A list that is longer than the terminal goes through "
		       "$PAGER.",
	.examples = examples,
	.needs = NEEDS_TRACEPOINTS,
	.max_words = 1,
	.words_hint = "[PATTERN]",
	.run = list_run,
};
