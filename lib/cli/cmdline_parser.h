/* SPDX-License-Identifier: GPL-2.0-only */
/* The state of parsing a command line, which completion reads to learn what may come next. */
#pragma once

#include "cli/cmdline_options.h"
#include "cli/option_scan.h"

struct cmdline_parser {
	struct option_scanner scanner;
	struct cmdline *cmdline;
	const struct monitor *profiler; /* whose options these are; NULL for any */
	size_t profiler_index;		/* of the word that names it */
	enum option_use use;
	pid_vec *pids; /* the list that the last token was part of */
	bool dashes;   /* "--" has ended the options */

	bool lenient;			    /* skip what is wrong */
	const struct option_spec *awaiting; /* the last word is this option, without its value */
};

/* Makes what it can of @words. */
void cmdline_parse_leniently(struct cmdline_parser *parser, const word_vec *words);
void cmdline_parser_free(struct cmdline_parser *parser);

/* Shows the command line under the message, with a caret at word @index. Returns -EINVAL. */
int cmdline_point_at(const struct cmdline_parser *parser, size_t index, struct error *err);
/* Adds what is known of the likely mistake to the failure @code of @token. Returns -EINVAL. */
int cmdline_explain(const struct cmdline_parser *parser, const struct option_token *token, int code,
		    struct error *err);
int cmdline_unknown_profiler(const struct cmdline_parser *parser, size_t index, struct error *err);
/* Word @index is a number where the command would start. */
int cmdline_stray_number(const struct cmdline_parser *parser, size_t index, struct error *err);
