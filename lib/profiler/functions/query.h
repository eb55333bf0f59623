/* SPDX-License-Identifier: GPL-2.0-only */
/* The FUNCTION of --callers or --lines, and the sampled functions that it may mean. */
#pragma once

#include <kscope/report.h>

enum query_match {
	MATCH_NONE,
	MATCH_PARTIAL, /* without the function's scope or template arguments */
	MATCH_WHOLE,
};

/* Starts as zeroes, but for its first two members. */
struct query {
	const char *option;
	const char *text; /* NAME or NAME@MODULE; NULL if the option was not given */

	enum query_match best;
	string_vec matches; /* the first few of that kind, as NAME@MODULE */
	char *nearest;	    /* while nothing matches */
	size_t distance;
};

void query_free(struct query *query);

/* Compares it with a function that was sampled. @module is a path, or "". */
enum query_match query_offer(struct query *query, const char *name, const char *module);

/* Whether the user meant a function that matched so, given all that were offered. */
static inline bool query_means(const struct query *query, enum query_match match)
{
	return match != MATCH_NONE && match == query->best;
}

/* At the end of the run: warns if it meant no function, or several. */
void query_explain(const struct query *query, struct output *output);
