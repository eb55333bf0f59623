// SPDX-License-Identifier: GPL-2.0-only
/* Lays out -h. */
#include "cli/usage.h"

#include "cli/cmdline.h"
#include "cli/cmdline_options.h"

#define DEFAULT_WIDTH 80
#define MIN_WIDTH 60
#define MAX_WIDTH 100
#define OPTION_HELP_COLUMN 30

struct page {
	struct writer *out;
	size_t width;
};

/* Wraps @text between @indent and the margin; @label hangs to its left, or above if it is long. */
static void write_entry(const struct page *page, const char *label, size_t indent, const char *text)
{
	struct writer *out = page->out;
	size_t column = strlen(label);

	writer_string(out, label);
	if (column && column + 2 > indent) {
		writer_char(out, '\n');
		column = 0;
	}
	while (*text) {
		size_t len = strcspn(text, " \n");

		if (skip_prefix(text, "\n\n")) {
			writer_string(out, "\n\n");
			column = 0;
		} else if (len && column > indent && column + 1 + len > page->width) {
			writer_char(out, '\n');
			column = 0;
		}
		if (len) {
			size_t gap = column > indent ? 1 : indent - column;

			writer_repeat(out, ' ', gap);
			writer_bytes(out, text, len);
			column += gap + len;
		}
		text += len ?: 1;
	}
	if (column)
		writer_char(out, '\n');
}

static const char *unit_name(u64 unit_ns)
{
	return unit_ns == NSEC_PER_SEC	? "seconds" :
	       unit_ns == NSEC_PER_MSEC ? "milliseconds" :
					  "nanoseconds";
}

static void write_option(const struct page *page, const struct option_spec *spec,
			 const void *defaults)
{
	__cleanup(writer_free) struct writer label = {}, value = {}, help = {};

	if (spec->letter)
		writer_printf(&label, "  -%c, ", spec->letter);
	else
		writer_string(&label, "      ");
	option_write_synopsis(spec, &label);

	writer_string(&help, spec->help);
	option_write_value(spec, defaults, &value);
	if (value.len)
		writer_printf(&help, " (default: %s)", writer_text(&value));
	if (spec->type == OPTION_TYPE_TIME)
		writer_printf(&help, "; a bare number is %s", unit_name(spec->unit_ns));
	write_entry(page, writer_text(&label), OPTION_HELP_COLUMN, writer_text(&help));
}

static void write_options(const struct page *page, const struct monitor *monitor)
{
	__cleanup(cmdline_freep) struct cmdline *defaults = cmdline_new(monitor);
	__autovec option_group_vec groups = {};
	const char *title = "";

	cmdline_option_groups(monitor, OPTIONS_FOR_RUN, defaults, &groups);
	vec_for_each(group, &groups) {
		if (!streq(title, group->title))
			writer_printf(page->out, "\n%s:\n", group->title);
		title = group->title;
		option_for_each(spec, group->options)
			if (monitor_offers(monitor, spec))
				write_option(page, spec, group->values);
	}
}

static void write_profiler(const struct page *page, const struct monitor *monitor)
{
	struct writer *out = page->out;

	writer_printf(out, "Usage: kscope %s%s [OPTIONS]", monitor->name,
		      monitor->flags & MONITOR_EVENTS ? " -e EVENTS" : "");
	if (monitor->words_hint)
		writer_printf(out, " %s", monitor->words_hint);
	writer_string(out, monitor->run ? "\n\n" : " [[--] COMMAND...]\n\n");
	write_entry(page, "", 0, monitor->description ?: monitor->summary);

	if (monitor->examples)
		writer_string(out, "\nExamples:\n");
	for (const char *const *example = monitor->examples; example && *example; example++)
		writer_printf(out, "  kscope %s\n", *example);
	/* A keyword takes the options of whichever profiler it is added to. */
	if (!(monitor->flags & MONITOR_KEYWORD))
		write_options(page, monitor);
}

static const struct heading {
	enum monitor_subject subject;
	const char *title;
} headings[] = {
	{ SUBJECT_CPU, "Where time goes" }, { SUBJECT_SCHEDULING, "Scheduling" },
	{ SUBJECT_LATENCY, "Latency" },	    { SUBJECT_MEMORY, "Memory" },
	{ SUBJECT_EVENTS, "Events" },	    { SUBJECT_COUNTERS, "Counters" },
	{ SUBJECT_HARDWARE, "Hardware" },   { SUBJECT_KVM, "Virtual machines" },
	{ SUBJECT_SCRIPTS, "Scripts" },	    { SUBJECT_OTHER, "Other profilers" },
	{ SUBJECT_TOOLS, "Tools" },
};

static enum monitor_subject subject_of(const struct monitor *monitor)
{
	return monitor->subject == SUBJECT_OTHER && monitor->run ? SUBJECT_TOOLS : monitor->subject;
}

static void write_summaries(const struct page *page, const struct heading *heading)
{
	size_t longest = 0, nr_listed = 0;

	monitor_for_each(monitor)
		longest = MAX(longest, strlen(monitor->name));

	monitor_for_each(monitor) {
		__autofree char *label = xasprintf("  %s", monitor->name);

		if (subject_of(monitor) != heading->subject)
			continue;
		if (!nr_listed++)
			writer_printf(page->out, "\n%s:\n", heading->title);
		write_entry(page, label, longest + 4, monitor->summary);
	}
}

static struct page page_for(unsigned int columns, struct writer *out)
{
	return (struct page){ out, MIN(MAX(columns ?: DEFAULT_WIDTH, MIN_WIDTH), MAX_WIDTH) };
}

void usage_write_entry(unsigned int columns, const char *label, size_t indent, const char *text,
		       struct writer *out)
{
	const struct page page = page_for(columns, out);

	write_entry(&page, label, indent, text);
}

void usage_write(const struct monitor *monitor, unsigned int columns, struct writer *out)
{
	const struct page page = page_for(columns, out);

	if (monitor) {
		write_profiler(&page, monitor);
		return;
	}
	writer_string(out, "Usage: kscope PROFILER [OPTIONS] [[--] COMMAND...]\n"
			   "       kscope --symbols PROGRAM\n"
			   "       kscope -h | --help | -V | --version\n");
	for (size_t i = 0; i < ARRAY_SIZE(headings); i++)
		write_summaries(&page, &headings[i]);
	writer_string(out, "\nkscope PROFILER -h gives its options and examples.\n");
}
