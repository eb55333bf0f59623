/* SPDX-License-Identifier: GPL-2.0-only */
/* Parses a command line. */
#pragma once

#include <kscope/tool.h>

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
