/* SPDX-License-Identifier: GPL-2.0-only */
/* A parsed command line. Its strings point into the words that it was parsed from. */
#pragma once

#include "core/monitor.h"
#include "cli/option_scan.h"
#include "source/options.h"

struct cmdline {
	const struct monitor *monitor;
	struct common_options options;
	void *state;	  /* monitor.state_size bytes, with the profiler's own options filled in */
	word_vec words;	  /* positional ones */
	word_vec command; /* to launch; if there is one, at[len] is NULL */

	/* If `monitor` is a keyword: the profiler that the rest was meant for, or NULL for any. */
	const struct monitor *subject;
	VEC(struct option_token) given; /* the options, in order */
	string_vec joined;		/* the values of list options that were repeated */
};

static inline bool cmdline_listens(const struct cmdline *cmdline)
{
	return cmdline->options.listen.any.sa_family != AF_UNSPEC;
}

/* Whether the option with this long name was given. */
bool cmdline_gave(const struct cmdline *cmdline, const char *name);

/* Suggests --input, if @word is named like a recording or perf.data. */
void explain_sample_file(const char *word, struct error *err);

/* With every option at its default. @monitor may be NULL. */
struct cmdline *cmdline_new(const struct monitor *monitor);
/* Parses what follows "kscope". With -h, -V or --input, `monitor` may be NULL. */
int cmdline_parse(const word_vec *words, struct cmdline **cmdline, struct error *err);
/* Parses the options of a profiler that is an event source: no targets, output or command. */
int cmdline_parse_source(const struct monitor *monitor, const word_vec *words,
			 struct cmdline **cmdline, struct error *err);
void cmdline_free(struct cmdline *cmdline);
DEFINE_CLEANUP(struct cmdline *, cmdline_free)
