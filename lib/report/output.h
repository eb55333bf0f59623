/* SPDX-License-Identifier: GPL-2.0-only */
/* The core's side of the output. <kscope/report.h> has a profiler's. */
#pragma once

#include <kscope/options.h>
#include <kscope/report.h>

int output_open(const struct output_options *options, struct output **output, struct error *err);
/* Writes what is left. Fails if any result could not be written, unless the pipe was closed. */
int output_close(struct output *output, struct error *err);
/* Whether there has been no result so far. */
bool output_is_empty(const struct output *output);
/* For log rotation. */
void output_reopen(struct output *output);
void output_measure_terminal(struct output *output);
/* If not, what would only be prose need not be worked out. */
bool output_shows_prose(const struct output *output);
/* Says that these files were written, or keeps them for the summary. */
void output_files(struct output *output, const string_vec *paths);
/* Shown at the right edge of the cursor's line, if stderr is a terminal. "" takes it away. */
void output_progress(struct output *output, const char *text);

/* A line of stdin. */
void output_marker(struct output *output, u64 time_ns, u64 wall_ns, const char *text, size_t len);

#define SUMMARY_MAX_UNPAIRED 8

struct summary {
	const char *engine;
	u64 events, lost;
	const char *stop;
	u64 stacks, cut_stacks;
	/* The starts that formed no pair, by cause. */
	struct summary_count {
		const char *name; /* NULL after the last */
		u64 count;
	} unpaired[SUMMARY_MAX_UNPAIRED];
};

/* The last line of JSON output; text has only the starts that went unpaired, if any. */
void output_summary(struct output *output, const struct summary *summary);
