/* SPDX-License-Identifier: GPL-2.0-only */
/* How a profiler describes one column of its table. */
#pragma once

#include "base/util.h"

/* Which object of a JSON row it goes in: "key", "values" or "labels". */
enum column_role { COLUMN_KEY, COLUMN_VALUE, COLUMN_LABEL };

/* In a series, in place of a count that nobody took: "-" in text, and null in JSON. */
#define SLICE_MISSED UINT64_MAX

enum column_type {
	/* Text shows an unsigned key beyond 32 bits, which is likely an address, in hex. */
	COLUMN_INTEGER,
	COLUMN_TEXT,
	/*
	 * Counts over time, as many in every row; in JSON, an array beside "values". Text takes the
	 * column before it for the name of the series, any earlier ones for an instance, and the
	 * one after it for the total. Every instance must have the same series, in adjacent rows.
	 */
	COLUMN_SERIES,
	/* Text, in the last column. Adjacent rows that show no other difference share one line. */
	COLUMN_ITEM,
	/* Nanoseconds, which text shows as microseconds: name it "*_ns", and title it "*(us)". */
	COLUMN_DURATION,
	COLUMN_SHARE,	   /* for JSON only: billionths, which it shows as a fraction */
	COLUMN_HUNDREDTHS, /* 1234 is 12.34, in JSON too */
	/*
	 * A distribution, drawn under its row; in JSON, an array beside "values". It has no title.
	 * Without a name it is only a metric, whose sum is the column "total" or "total_ns".
	 */
	COLUMN_HIST,
	COLUMN_DURATION_HIST,
};

/* What a value means over time, and for rows that are taken together: the type of its metric. */
enum column_measure {
	/* A sum, unless a word of its name is min, max, or one such as avg, p99, share or rate. */
	COLUMN_AS_NAMED,
	COLUMN_SUM, /* what happened in the interval */
	COLUMN_LEVEL, /* what there is at its end, such as live bytes; rows add up, intervals do not */
	COLUMN_LEAST,
	COLUMN_GREATEST,
	COLUMN_FIGURE, /* says nothing of other rows or intervals, like a percentile */
};

/* What to keep of text that is too long for the terminal. */
enum column_fit {
	FIT_END,    /* which tells paths apart; only a full screen shortens these by themselves */
	FIT_START,  /* for a line of source code */
	FIT_SYMBOL, /* any indentation, the name without its template arguments, and then its end */
};

struct column {
	enum column_role role;
	enum column_type type;
	const char *name;  /* NULL leaves it out of JSON */
	const char *title; /* NULL leaves it out of text */
	/*
	 * Rows are compared by the columns with the lowest rank, left to right, then by those with
	 * the next, and otherwise stay as they were added. Values descend, and the rest ascend.
	 */
	unsigned int sort_rank; /* 0 for none */
	enum column_measure measure;
	enum column_fit fit;
};

#define KEY_COLUMN(type, ...) ((struct column){ COLUMN_KEY, type, __VA_ARGS__ })
#define VALUE_COLUMN(type, ...) ((struct column){ COLUMN_VALUE, type, __VA_ARGS__ })
#define LABEL_COLUMN(type, ...) ((struct column){ COLUMN_LABEL, type, __VA_ARGS__ })
