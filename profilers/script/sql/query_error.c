// SPDX-License-Identifier: GPL-2.0-only
/* Says where a query is wrong, and what may have been meant. */
#include <ctype.h>

#include "database.h"

#define BLANKS " \t\r\n"

int query_point_at(const struct sql *sql, const char *at, size_t len, struct error *err)
{
	const char *start = sql->query;
	__autofree char *text = NULL;
	unsigned int line = 1;

	for (const char *each = start; each < at; each++) {
		if (*each == '\n') {
			line++;
			start = each + 1;
		}
	}
	text = xstrndup(start, strcspn(start, "\r\n"));
	for (char *tab = text; (tab = strchr(tab, '\t'));)
		*tab = ' ';
	error_prefix(err, "--query, line %u", line);
	error_point_at(err, text, MIN((size_t)(at - start), strlen(text)), len);
	return -EINVAL;
}

static bool is_word_char(char c)
{
	return isalnum((u8)c) || c == '_' || c == '.';
}

static const char *find_word(const char *text, const char *word)
{
	for (const char *at = text; *word && (at = strstr(at, word)); at++)
		if ((at == text || !is_word_char(at[-1])) && !is_word_char(at[strlen(word)]))
			return at;
	return NULL;
}

static void suggest(const struct sql *sql, const char *message, const char *word, struct error *err)
{
	const char *dot = strrchr(word, '.');
	struct nearest nearest = { .word = dot ? dot + 1 : word };

	if (skip_prefix(message, "no such function"))
		functions_offer(&nearest);
	vec_for_each(table, &sql->tables) {
		if (skip_prefix(message, "no such table"))
			nearest_offer(&nearest, (*table)->name);
		vec_for_each(column, &(*table)->columns)
			if (skip_prefix(message, "no such column") &&
			    !streq(column->name, nearest.word))
				nearest_offer(&nearest, column->name);
	}
	nearest_suggest(&nearest, "", err);
}

static const char *remedy(const char *message)
{
	static const char *const remedies[][2] = {
		{ "no such table",
		  "a table is named by its event's alias=, or by what follows the ':'" },
		{ "no such column", "add the word help to see the fields" },
		{ "already exists", "the query runs at each interval, so write IF NOT EXISTS" },
		{ "may not be indexed",
		  "joins are indexed as needed, and index=FIELD chooses the field" },
		{ "may not be modified", "copy it first, with CREATE TABLE ... AS SELECT" },
		{ "not authorized",
		  "a query cannot use transactions or ATTACH, or drop an event's table" },
		{ "interrupted", "it was still running two seconds after the signal" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(remedies); i++)
		if (strstr(message, remedies[i][0]))
			return remedies[i][1];
	return NULL;
}

int query_error(struct sql *sql, const char *start, struct error *err)
{
	const char *message = lite.sqlite3_errmsg(sql->db);
	const char *word = skip_prefix(message, "no such ") ? strstr(message, ": ") : NULL;
	int offset = lite.sqlite3_error_offset(sql->db);
	const char *at = NULL;
	size_t len = 0;

	error_set(err, STATUS_USAGE, "%s", message);
	if (word) {
		suggest(sql, message, word + 2, err);
		at = find_word(start, word + 2);
	}
	if (remedy(message) && streq(err->text, message))
		error_append(err, "; %s", remedy(message));
	if (offset >= 0 && (size_t)offset < strlen(start))
		at = start + offset;
	at = at ?: start + strspn(start, BLANKS);
	while (is_word_char(at[len]))
		len++;
	return query_point_at(sql, at, MAX(len, 1), err);
}
