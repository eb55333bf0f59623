/* SPDX-License-Identifier: GPL-2.0-only */
/* The device's side of a report. One object serves all its intervals. */
#pragma once

#include <kscope/report.h>

struct report_period {
	u64 events; /* hits since the start of the run */
	bool last;
	u64 lost; /* hits since the start that are in no row */
	u64 wall_ns;
	u64 stamp; /* shown if `wall_ns` is 0, which is unknown */
	bool no_heading;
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
