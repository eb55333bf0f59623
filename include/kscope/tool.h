/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * For a tool that opens no device. Its one hook, `run`, gets the command line and the output. It
 * writes with output_row() and output_prose(), and ends with output_end_tool().
 */
#pragma once

#include <kscope/monitor.h>

struct option_token;

/* ==== The command line ==== */

/* Its strings point into the words that it was parsed from. */
struct cmdline {
	const struct monitor *monitor;
	struct common_options options;
	void *state;	  /* monitor.state_size bytes, with the profiler's own options filled in */
	word_vec words;	  /* positional ones */
	word_vec command; /* to launch; if there is one, at[len] is NULL */

	/* ---- The rest is the core's. ---- */
	/* If `monitor` is a keyword: the profiler that the rest was meant for, or NULL for any. */
	const struct monitor *subject;
	VEC(struct option_token) given; /* the options, in order */
	string_vec joined;		/* the values of list options that were repeated */
};

/* For each profiler that fits, writes the line again with blanks for what it lacks. */
int cmdline_write_templates(struct machine *machine, const struct cmdline *cmdline,
			    struct output *output, struct error *err);

/* For a tool: gives @use the machine of --input, or else this one. */
int files_with_machine(const struct cmdline *cmdline, struct output *output,
		       int (*use)(struct machine *machine, const struct cmdline *cmdline,
				  struct output *output, struct error *err),
		       struct error *err);

/* ==== Text ==== */

/* @label, and beside it @text, wrapped from column @indent on. */
void usage_write_entry(unsigned int columns, const char *label, size_t indent, const char *text,
		       struct writer *out);

/* ==== What there is ==== */

/* NULL if there is none. */
const struct monitor *monitor_find(const char *name);
/* The one after @monitor by name, the first for NULL, or NULL at the end. */
const struct monitor *monitor_next(const struct monitor *monitor);

#define monitor_for_each(each) \
	for (const struct monitor *each = monitor_next(NULL); each; each = monitor_next(each))

/* The names of those that open a device, and so may stand in -e; ended by NULL. Free the array. */
const char **monitor_sources(void);
/* What doctor tries, ended by {}. */
extern const struct facility facilities[];
