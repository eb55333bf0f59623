/* SPDX-License-Identifier: GPL-2.0-only */
/* Splits words into options, their values and the rest. It stores nothing. */
#pragma once

#include "cli/option.h"

struct option_scanner {
	const word_vec *words;
	option_group_vec groups; /* an earlier option hides a later one of its name or letter */
	size_t next;		 /* index in `words` */
	const char *bundle;	 /* the letters that are left of a word such as -vvq */
};

struct option_token {
	size_t index;			/* of its last word */
	const struct option_spec *spec; /* NULL if it is no option, or "--" */
	void *values;			/* of the option's group */
	const char *text;		/* the option's value, if any; otherwise the word */
	char letter;			/* how the option was given; 0 if by name */
};

static inline bool option_scan_done(const struct option_scanner *scanner)
{
	return !scanner->bundle && scanner->next >= scanner->words->len;
}

/*
 * Takes the next token. -ENOENT if a word is not wholly made of known options, and -ENODATA if
 * token->spec lacks its value. Scanning may go on after a failure.
 */
int option_scan(struct option_scanner *scanner, struct option_token *token, struct error *err);

/* By exact name or letter, as in "--order", "--format=json" or "-e". NULL if there is none. */
const struct option_spec *option_find(const option_group_vec *groups, const char *word);
