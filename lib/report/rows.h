/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Rows that are written as they come, for results that are no table of a report. Where text has a
 * layout of its own, write both output_row() and output_prose(): each format shows only one.
 */
#pragma once

#include "report/grid.h"
#include "report/output.h"

enum datum_type { DATUM_NULL, DATUM_UNSIGNED, DATUM_SIGNED, DATUM_REAL, DATUM_TEXT, DATUM_BLOB };

/* One cell, with its own type. */
struct datum {
	enum column_role role;
	const char *name;
	enum datum_type type;
	u64 number;
	double real;
	const void *bytes;
	size_t len;
};

static inline struct datum datum_unsigned(enum column_role role, const char *name, u64 number)
{
	return (struct datum){ role, name, DATUM_UNSIGNED, .number = number };
}

/* @text may be NULL. */
static inline struct datum datum_text(enum column_role role, const char *name, const char *text)
{
	return (struct datum){ role, name, text ? DATUM_TEXT : DATUM_NULL, .bytes = text,
			       .len = text ? strlen(text) : 0 };
}

/* A row of JSON; text gets nothing. @data ends with a datum that has no name. */
void output_row(struct output *output, const char *table, u64 interval, const struct datum *data);

/* A table of any length, whose cells have no fixed type. Text aligns it a batch at a time. */
struct row_stream {
	struct output *output;
	const char *table;
	u64 interval;
	struct datum key; /* of every row, in JSON */

	string_vec names;
	VEC(struct datum) row;
	struct grid grid;
};

/* Set the first four members, and add every column before the first cell. A second "a" is "a_2". */
void row_stream_column(struct row_stream *stream, const char *wanted);
/* The cells go from left to right, and need no role or name. Bytes must last until the row is whole. */
void row_stream_cell(struct row_stream *stream, struct datum datum);
/* Writes what is left, and frees it. */
void row_stream_end(struct row_stream *stream);
