/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Where samples fell: the tables of functions, of one function's callers, and of its source lines.
 *
 * A sample only adds to the sum of its stack (functions.c). At a report the stacks are named and
 * added up by function (costs.c), and the sums become rows (tables.c). Time on the CPU and time off
 * it are kept apart throughout.
 */
#pragma once

#include "core/prof_dev.h"

/* Part of a profiler's state. Starts as zeroes. */
struct functions {
	bool has_limit;
	size_t limit;
	const char *callers, *lines;

	struct functions_state *state; /* NULL if there are to be no tables */
};

int functions_parse_limit(const char *text, void *member, struct error *err);

/* Entries for the options of a profiler whose @state has a struct functions called `functions`. */
#define FUNCTIONS_OPTIONS(state)                                                                   \
	OPTION_CUSTOM(state, functions, "functions", "N|all", functions_parse_limit,               \
		      "List the 20, or N, functions with the most samples", .implied = "20"),      \
		OPTION_STRING(state, functions.callers, "callers", "FUNCTION",                     \
			      "Show the tree of this function's callers"),                         \
		OPTION_STRING(state, functions.lines, "lines", "FUNCTION",                         \
			      "Show the source lines of this function that were sampled; implies " \
			      "--inline")

/* Whether an option asks for any of the tables. */
static inline bool functions_asked(const struct functions *functions)
{
	return functions->limit || functions->callers || functions->lines;
}

/*
 * From `open`, before any event is added. @by_default ends the text of a run that asked for no table
 * with a short one.
 */
int functions_open(struct functions *functions, struct prof_dev *dev, bool by_default,
		   struct error *err);
void functions_close(struct functions *functions);

/* Hot paths. A sample weighs its value, or without one its count; a hit weighs its period. */
void functions_add(struct functions *functions, const struct profile_sample *sample);
void functions_add_hit(struct functions *functions, const struct sample *sample);

/* From `hold_stacks`. */
void functions_hold_stacks(struct functions *functions);
/* From `report`, after any table of the profiler's own. */
void functions_report(struct functions *functions, struct report *report);
