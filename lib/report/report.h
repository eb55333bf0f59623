/* SPDX-License-Identifier: GPL-2.0-only */
/* Tables. A profiler fills rows; only this module knows text from JSON. */
#pragma once

#include "report/column.h"
#include "report/output.h"
#include "stack/stacks.h"

struct report;

/*
 * The profiler's side. Its `report` hook adds the columns, then each row's cells from left to
 * right. Everything is copied. A report without rows prints nothing.
 */

/* A name that its JSON object already has gets _2, _3... and so does the title. */
void report_column(struct report *report, struct column column);
/* Makes the first line of text say how many events there have been since the start. */
void report_show_events(struct report *report);
/* Text and JSON get only the first @rows, which is not 0. Metrics get all, so their sums are whole. */
void report_limit(struct report *report, size_t rows);
/* The table is detail, which text shows only with -v. */
void report_mark_verbose(struct report *report);
/* This table and the report's later ones are for JSON only, since text has output_prose(). */
void report_hide_tables(struct report *report);
/* A line of kscope's own words below the table, in text only. */
__printf(2, 3) void report_footnote(struct report *report, const char *format, ...);
/* Whether the run ends with this report. */
bool report_is_last(const struct report *report);

void report_integer(struct report *report, u64 bits, bool is_signed);

static inline void report_unsigned(struct report *report, u64 number)
{
	report_integer(report, number, false);
}

static inline void report_signed(struct report *report, s64 number)
{
	report_integer(report, number, true);
}

/* NULL is blank in text, and null in JSON. */
void report_text(struct report *report, const char *text);
/* In place of a number: @why in text, and null in JSON. */
void report_missing(struct report *report, const char *why);
void report_series(struct report *report, const u64 *counts, size_t len);
/* After a row's last cell: the stack, or NO_STACK, that is shown under it. */
void report_stack(struct report *report, struct stacks *stacks, stack_id stack);

/* After a row's last cell: the row is not worth reading, so only JSON has it. */
void report_hide_row(struct report *report);
/* Likewise: it sums the others, so JSON and metrics, whose readers add rows up, must not have it. */
void report_mark_total(struct report *report);

/* Zero has the middle bucket; a magnitude of n bits is n buckets above it or, if negative, below. */
#define REPORT_HIST_ZERO 64
#define REPORT_HIST_BUCKETS (2 * REPORT_HIST_ZERO + 1)
void report_hist(struct report *report, const u64 counts[REPORT_HIST_BUCKETS]);

/*
 * Ends the table so far, and begins another: columns come next. JSON calls it @name, and text puts
 * @caption, which may be NULL, above it. Without a @name it is in text only. Not for a report that
 * uses the screen.
 */
void report_table(struct report *report, const char *name, const char *caption);

/* The device's side. One report object serves all its intervals. */

struct report_period {
	u64 events; /* hits since the start of the run */
	bool last;
	u64 lost; /* hits since the start that are in no row */
	u64 wall_ns;
};

/* @name is the default name of its table. */
struct report *report_new(struct output *output, const char *name);
void report_free(struct report *report);

/*
 * From now on each report replaces the last on a full screen, as long as the output is a terminal
 * that is not shared and is wide enough. Shows at once that the run has begun.
 */
void report_use_screen(struct report *report);

void report_begin(struct report *report, const struct report_period *period);
void report_end(struct report *report);
/* After the terminal was resized. Does nothing unless the report has the screen to itself. */
void report_redraw(struct report *report);
