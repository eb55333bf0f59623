/* SPDX-License-Identifier: GPL-2.0-only */
/* The candidates for one word, as they are gathered. */
#pragma once

#include <kscope/monitor.h>

/* What bash does with the answers. */
enum completion_use {
	COMPLETE_PREFIX, /* inserts what they all start with */
	COMPLETE_WHOLE,	 /* inserts one after another, or all */
	COMPLETE_LIST,	 /* only shows them */
};

struct completion {
	enum completion_use use;
	const char *word;
	const char *stem; /* the end of `word` that the candidates replace */
	string_vec candidates;
	/* Set if the word may well go on after a candidate: a character that could come next. */
	char sequel;
};

/* Adds @name, and @suffix after it, if it starts with the stem. */
static inline void completion_offer(struct completion *completion, const char *name,
				    const char *suffix)
{
	if (skip_prefix(name, completion->stem))
		vec_push(&completion->candidates, xasprintf("%s%s", name, suffix));
}

/* Here the stem starts as the whole value, and is narrowed to the part that the cursor is in. */
void complete_event_list(struct completion *completion, const struct monitor *monitor);
/* Over the fields of the first event of @events. */
void complete_expression(struct completion *completion, const char *events);
/* From the processes of @target, or else the command after the cursor. */
void complete_function_list(struct completion *completion, const struct target_options *target);
