/* SPDX-License-Identifier: GPL-2.0-only */
/* Where results and messages go. Both pass through one spool, so they stay in order. */
#pragma once

#include "base/error.h"
#include "base/time_text.h"
#include "base/vec.h"

enum output_format { FORMAT_TEXT, FORMAT_JSON };

/* What each further -v adds. */
enum { VERBOSE_NOTICES = 1, VERBOSE_EVENTS, VERBOSE_RECORDS };

struct output_options {
	const char *path; /* -o */
	int format;	  /* enum output_format */
	int verbosity;
};

struct output {
	struct writer results;
	struct writer messages;
	/* For free text, such as an expression's printf(): `results`, unless that must stay JSON. */
	struct writer *text;
	struct writer discarded; /* see output_prose() */

	enum output_format format;
	int verbosity;
	bool terminal; /* results go to a terminal, and colour and clearing are welcome */
	bool shared; /* something besides one table prints there, so the screen must not be cleared */
	bool has_keyboard;	    /* `q` ends the run */
	unsigned int columns, rows; /* 0 unless results go to a terminal */

	struct metrics *metrics; /* with --listen, tables also go here */

	const char *path;
	string_vec gaps, files;
	unsigned int progress_columns; /* of the terminal on stderr; 0 if there is none */
};

int output_open(const struct output_options *options, struct output **output, struct error *err);
/* Writes what is left. Fails if any result could not be written, unless the pipe was closed. */
int output_close(struct output *output, struct error *err);

void output_flush(struct output *output);
/* Whether writing has failed, so that there is no point in going on. */
bool output_broken(struct output *output);
/* Whether there has been no result so far. */
bool output_is_empty(const struct output *output);
/* For log rotation. */
void output_reopen(struct output *output);
void output_measure_terminal(struct output *output);

/*
 * For results that only text has: `results`, or with JSON a writer whose bytes go nowhere. Ask again
 * for each line or so, since that is what empties it.
 */
struct writer *output_prose(struct output *output);
/* If not, what would only be prose need not be worked out. */
bool output_shows_prose(const struct output *output);
/* How many rows to show when the user did not say: @for_reading in text, and all in JSON. */
size_t output_default_rows(const struct output *output, size_t for_reading);

/* Each is one line on stderr. A notice needs -v; -q silences warnings. */
__printf(2, 3) void output_notice(struct output *output, const char *format, ...);
__printf(2, 3) void output_warn(struct output *output, const char *format, ...);
/* What the user cannot do without, even with -q. */
__printf(2, 3) void output_say(struct output *output, const char *format, ...);
/* Advice when nothing is wrong: for a person at a terminal, even with -o; or with -v. */
__printf(2, 3) void output_hint(struct output *output, const char *format, ...);
/* For a hint that takes work to find. */
bool output_shows_hints(const struct output *output);
/* A reason that the result may be incomplete: said once, even with -q, and kept for the summary. */
__printf(2, 3) void output_gap(struct output *output, const char *format, ...);

/* Says that these files were written, or keeps them for the summary. */
void output_files(struct output *output, const string_vec *paths);
/* Shown at the right edge of the cursor's line, if stderr is a terminal. "" takes it away. */
void output_progress(struct output *output, const char *text);

/* A line of stdin. */
void output_marker(struct output *output, u64 time_ns, u64 wall_ns, const char *text, size_t len);

/* Heads the two events of an outlier. Text has @heading, escaped, or for NULL "delay 1.234 us". */
void output_pair(struct output *output, u64 delay_ns, const char *heading);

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
