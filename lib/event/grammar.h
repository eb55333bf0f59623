/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Splits the text of an -e into its parts, without knowing what they mean.
 *
 *   LIST  = ENTRY {"," ENTRY}
 *   ENTRY = SOURCE ["/" [FILTER] "/" {NAME ["=" VALUE] "/"}]
 */
#pragma once

#include <kscope/base.h>

#define GRAMMAR_MAX_BYTES 65536

/* A part, without the spaces and quotes around it, and where it was typed. */
struct token {
	char *text; /* NULL if the part is absent */
	size_t offset, len;
};

struct token_pair {
	struct token name, value;
};

struct grammar_entry {
	struct token source; /* without any of its quotes */
	struct token filter;
	VEC(struct token_pair) attributes;
};

/* Start with `text` and `is_directory`. */
struct grammar {
	const char *text;
	/* A uprobe's unquoted path goes on past a slash while it names a directory. */
	bool (*is_directory)(const char *path);
	const string_vec *paths; /* if set, the only directories are the ones that lead to these */
	size_t at;
};

/*
 * Fills @entry, which starts as zeroes, and returns 1; returns 0 at the end of the list. On
 * failure @entry has the parts that came before the fault.
 */
int grammar_next(struct grammar *grammar, struct grammar_entry *entry, struct error *err);
void grammar_entry_free(struct grammar_entry *entry);

/* The first @wanted outside quotes, from @text on, or NULL. */
const char *grammar_find(const char *text, char wanted);

/* Shows the list with a caret under @token, and returns @code. */
static inline int grammar_blame(const struct grammar *grammar, const struct token *token, int code,
				struct error *err)
{
	error_point_at(err, grammar->text, token->offset, token->len);
	return code;
}
