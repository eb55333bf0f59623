/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Results and messages. A profiler fills rows, and the core makes text, JSON and metrics of them.
 *
 * The `report` hook adds the columns, then each row's cells from left to right:
 *
 *	report_column(report, KEY_COLUMN(COLUMN_TEXT, "comm", "COMM"));
 *	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "count", "COUNT", .sort_rank = 1));
 *	report_text(report, "make");
 *	report_unsigned(report, 12);
 *
 * Everything is copied, and text is escaped. A report without rows prints nothing.
 */
#pragma once

#include <kscope/stack.h>
#include <kscope/target.h>

struct heatmap;
struct report;

/* ==== Columns ==== */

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

/* A name that its JSON object already has gets _2, _3... and so does the title. */
void report_column(struct report *report, struct column column);

/* ==== Cells, rows and tables ==== */

/* Makes the first line of text say how many events there have been since the start. */
void report_show_events(struct report *report);
/* Text and JSON get only the first @rows, which is not 0. Metrics get all, so their sums are whole. */
void report_limit(struct report *report, size_t rows);
/* The table is detail, which text shows only with -v. */
void report_mark_verbose(struct report *report);
/* This table and the report's later ones are for JSON only, since text has output_prose(). */
void report_hide_tables(struct report *report);
/* A line of kscope's own words below the table, in text only. */
__printf(2, 3) void report_footnote(struct report *report, const char *format, ...);
/* Whether the run ends with this report. */
bool report_is_last(const struct report *report);

/* For a COLUMN_INTEGER, or any other column of numbers. */
void report_integer(struct report *report, u64 bits, bool is_signed);

static inline void report_unsigned(struct report *report, u64 number)
{
	report_integer(report, number, false);
}

static inline void report_signed(struct report *report, s64 number)
{
	report_integer(report, number, true);
}

/* NULL is blank in text, and null in JSON. */
void report_text(struct report *report, const char *text);
/* In place of a number: @why in text, and null in JSON. */
void report_missing(struct report *report, const char *why);
/* For a COLUMN_SERIES. */
void report_series(struct report *report, const u64 *counts, size_t len);
/* After a row's last cell: the stack, or NO_STACK, that is shown under it. */
void report_stack(struct report *report, struct stacks *stacks, stack_id stack);

/* After a row's last cell: the row is not worth reading, so only JSON has it. */
void report_hide_row(struct report *report);
/* Likewise: it sums the others, so JSON and metrics, whose readers add rows up, must not have it. */
void report_mark_total(struct report *report);

/* Zero has the middle bucket; a magnitude of n bits is n buckets above it or, if negative, below. */
#define REPORT_HIST_ZERO 64
#define REPORT_HIST_BUCKETS (2 * REPORT_HIST_ZERO + 1)
void report_hist(struct report *report, const u64 counts[REPORT_HIST_BUCKETS]);

/*
 * Ends the table so far, and begins another: columns come next. JSON calls it @name, and text puts
 * @caption, which may be NULL, above it. Without a @name it is in text only. Not for a report that
 * uses the screen.
 */
void report_table(struct report *report, const char *name, const char *caption);

/* ==== Messages ==== */
/* dev->output. Results and messages pass through one spool, so they stay in order. */

enum output_format { FORMAT_TEXT, FORMAT_JSON };

struct output {
	struct writer results;	/* stdout or -o, as it is: prefer output_prose() */
	struct writer messages; /* stderr */
	/* For free text, such as an expression's printf(): `results`, unless that must stay JSON. */
	struct writer *text;
	int verbosity;
	bool shared; /* something besides one table prints there, so the screen must not be cleared */
	unsigned int columns, rows; /* 0 unless results go to a terminal */
	string_vec gaps, files;

	/* ---- The rest is the core's. ---- */
	struct writer discarded; /* see output_prose() */
	enum output_format format;
	bool terminal;		 /* results go to a terminal, and colour and clearing are welcome */
	bool has_keyboard;	 /* `q` ends the run */
	struct metrics *metrics; /* with --listen, tables also go here */
	const char *path;
	unsigned int progress_columns; /* of the terminal on stderr; 0 if there is none */
};

/* Passes on what has been written so far. */
void output_flush(struct output *output);
/* Whether writing has failed, so that there is no point in going on. */
bool output_broken(struct output *output);

/*
 * For results that only text has: `results`, or with JSON a writer whose bytes go nowhere. Ask again
 * for each line or so, since that is what empties it.
 */
struct writer *output_prose(struct output *output);
/* How many rows to show when the user did not say: @for_reading in text, and all in JSON. */
size_t output_default_rows(const struct output *output, size_t for_reading);

/* Each is one line on stderr. A notice needs -v; -q silences warnings. */
__printf(2, 3) void output_notice(struct output *output, const char *format, ...);
__printf(2, 3) void output_warn(struct output *output, const char *format, ...);
/* What the user cannot do without, even with -q. */
__printf(2, 3) void output_say(struct output *output, const char *format, ...);
/* Advice when nothing is wrong: for a person at a terminal, even with -o; or with -v. */
__printf(2, 3) void output_hint(struct output *output, const char *format, ...);
/* For a hint that takes work to find. */
bool output_shows_hints(const struct output *output);
/* A reason that the result may be incomplete: said once, even with -q, and kept for the summary. */
__printf(2, 3) void output_gap(struct output *output, const char *format, ...);
/* Heads the two events of an outlier. Text has @heading, escaped, or for NULL "delay 1.234 us". */
void output_pair(struct output *output, u64 delay_ns, const char *heading);

/* ==== Rows outside a report ==== */
/*
 * Rows that are written as they come, for results that are no table of a report. Where text has a
 * layout of its own, write both output_row() and output_prose(): each format shows only one.
 */

enum datum_type { DATUM_NULL, DATUM_UNSIGNED, DATUM_SIGNED, DATUM_REAL, DATUM_TEXT, DATUM_BLOB };

/* One cell, with its own type. */
struct datum {
	enum column_role role;
	enum datum_type type;
	const char *name;
	u64 number;
	double real;
	const void *bytes;
	size_t len;
};

static inline struct datum datum_unsigned(enum column_role role, const char *name, u64 number)
{
	return (struct datum){ role, DATUM_UNSIGNED, name, .number = number };
}

/* @text may be NULL. */
static inline struct datum datum_text(enum column_role role, const char *name, const char *text)
{
	return (struct datum){ role, text ? DATUM_TEXT : DATUM_NULL, name, .bytes = text,
			       .len = text ? strlen(text) : 0 };
}

/* A row of JSON; text gets nothing. @data ends with a datum that has no name. */
void output_row(struct output *output, const char *table, u64 interval, const struct datum *data);

/* 1,234,567 */
void write_grouped(struct writer *out, u64 value);
/* To about three digits, in the unit that suits: 1.25 ms. */
void write_duration(struct writer *out, double ns);

/* Shows the results that are not yet flushed, if they are text and their @lines overflow the terminal. */
void output_page(struct output *output, size_t lines);

/* The last thing that a tool writes: in JSON, the summary. */
void output_end_tool(struct output *output, bool failed);

/* ==== Exports ==== */
/* Weighted stacks, from which every format of --export is made. See prof_dev_export(). */

/* What a profiler may add to the flame graphs of an .html export. */
struct html_page {
	struct writer account; /* where the time went, as the JSON that html.js describes */
	pid_vec idle_tids;     /* sorted; the flame graph of waits leaves them out */
};

/* What a sample's `value` measures. */
enum profile_unit {
	PROFILE_EVENTS,	    /* nothing: there is only the count */
	PROFILE_SAMPLED_NS, /* count times the sampling period; flame graphs use the count */
	PROFILE_NS,	    /* measured time; flame graphs use it */
	PROFILE_BYTES,
	PROFILE_COUNTED, /* how far a counter moved; flame graphs use it */
};

struct profile_spec {
	const char *title; /* such as the command line */
	const char *event; /* "cpu-clock", "page-faults", "sched:sched_switch" */
	enum profile_unit unit;
	u64 period_ns;		     /* for PROFILE_SAMPLED_NS */
	u64 start_ns, start_wall_ns; /* one moment, on the samples' clock and CLOCK_REALTIME */
	const char *arch;	     /* of the machine, as uname has it */
	bool timeline;		     /* also keep each sample, in a few bytes */
	const struct html_page
		*page; /* more for .html to show, complete by the last report; or NULL */
};

struct profile_sample {
	u64 time_ns;
	pid_t pid, tid;
	const char *comm; /* the thread's name now, or NULL */
	stack_id stack;
	u64 count, value;
	u64 cpu_ns; /* that the thread used since its last sample, if known */
	bool off_cpu;
	int cpu; /* that it ran on last, if known */
};

/* For --heatmap. A hot path: the lines stream to disk, and the picture takes bounded memory. */
void heatmap_add(struct heatmap *heatmap, u64 time_ns, s64 value);
