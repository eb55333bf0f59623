/* SPDX-License-Identifier: GPL-2.0-only */
/* Tables. A profiler fills rows; only this module knows text from JSON. */
#pragma once

#include "report/output.h"

struct report;

/* The device's side. One report object serves all its intervals. */

struct report_period {
	u64 events; /* hits since the start of the run */
	bool last;
};

/* @name is the default name of its table. */
struct report *report_new(struct output *output, const char *name);
void report_free(struct report *report);

void report_begin(struct report *report, const struct report_period *period);
void report_end(struct report *report);
/* After the terminal was resized. Does nothing unless the report has the screen to itself. */
void report_redraw(struct report *report);
