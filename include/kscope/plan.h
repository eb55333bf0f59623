/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * For a profiler that aggregates. It sets MONITOR_PLAN, and in `open` states in dev->plan what it
 * wants: for each event, the key of the row that a hit belongs to, and the values that it updates
 * there. The core runs that in BPF where it can, and over the rings elsewhere. `report` then finds
 * the interval's rows in dev->table.
 *
 *	state->hits = plan_add_value(dev->plan, PLAN_COUNT);
 *	rule = plan_add_rule(dev->plan, event);
 *	plan_rule_key(rule, key);
 *	plan_rule_update(rule, state->hits, NULL);
 *
 * A hit that passes its event's filter updates all of its values or, if an expression faults or the
 * table is full, none. <kscope/pairs.h> has the rules that time one hit until another.
 */
#pragma once

#include <kscope/pairs.h>
#include <kscope/report.h>

struct key_printer;
struct table;

/* ==== Plans ==== */

#define PLAN_MAX_KEYS 4
#define PLAN_MAX_TEXT 255

enum plan_op {
	PLAN_COUNT,
	PLAN_SUM, /* wraps at 64 bits */
	PLAN_DISTRIBUTION,
	PLAN_LABEL, /* the text that some hit of the row gave; the first, as far as one can tell */
};

/* A part of the row key: a u64, or text padded with at least one NUL to a multiple of 8 bytes. */
struct plan_key {
	enum expr_kind kind;
	u32 offset, size;
};

struct plan_value {
	enum plan_op op;
	enum expr_kind kind;
};

struct plan_update {
	unsigned int value;
	struct expr *expr; /* NULL for PLAN_COUNT */
};

struct plan_rule {
	struct event *event;
	VEC(struct expr *) keys;
	VEC(struct plan_update) updates;
	/*
	 * NULL, unless it is a pairing rule. The keys and updates then run for each pair that it
	 * forms, and a stack in the key is the start's. Without a pair_if it has neither.
	 */
	struct pair_steps *steps;
};

struct plan {
	VEC(struct plan_rule *) rules; /* an event may have several, which run in order */
	VEC(struct plan_value) values;
	size_t max_rows; /* in one interval; it starts as --max-keys */

	bool pairs; /* all of its rules are pairing rules; otherwise none is */
	struct plan_pairing pairing;

	/* A profiler that must see some of the samples itself says why; this rules out BPF. */
	const char *needs_samples;
	/* Every value is a count and no key reads the record, so perf counters can serve. */
	bool countable;
	/* Rows are also split by the hit's stack, which takes the last 8 bytes of the key. */
	bool by_stack;

	/* The core sets these once `open` has returned. */
	struct plan_key keys[PLAN_MAX_KEYS];
	unsigned int nr_keys;
	u32 key_size;
};

/* Returns the value's index in each row. */
unsigned int plan_add_value(struct plan *plan, enum plan_op op);
/* The plan owns the rule. */
struct plan_rule *plan_add_rule(struct plan *plan, struct event *event);
/* Likewise, for a pairing rule. */
int plan_add_pair_rule(struct plan *plan, struct event *event, const struct pair_steps_text *text,
		       struct plan_rule **rule, struct error *err);
/* These two take over @expr. Every rule needs the same number of keys. */
void plan_rule_key(struct plan_rule *rule, struct expr *expr);
void plan_rule_update(struct plan_rule *rule, unsigned int value, struct expr *expr);

/* What an engine has seen since the start of the run. */
struct tally {
	u64 events;	   /* hits that are in some row */
	u64 missed;	   /* hits that the kernel did not let the engine see */
	u64 overflowed;	   /* hits that found the table full */
	u64 unsent;	   /* hits whose new stack found the ring full */
	u64 faulted;	   /* hits for which an expression had no value */
	u64 cut;	   /* of `events`, those with a text key longer than PLAN_MAX_TEXT */
	const char *fault; /* one such fault, in words, if the engine knows */
	/* With pairs, `events` counts those, and this the starts that formed none. */
	u64 unpaired[NR_UNPAIRED];
	/* Outliers that found the ring full, and those that were reported with a part missing. */
	u64 unshown, incomplete;
};

/* ==== Tables ==== */
/* One interval's rows. */

/*
 * A row is an array of these, one for each of the plan's values. It starts with sums of 0, empty
 * histograms and NULL labels.
 */
union table_value {
	u64 sum;		     /* PLAN_COUNT and PLAN_SUM */
	struct histogram *histogram; /* the table frees these two */
	char *label;
};

/* The row of plan.key_size bytes of @key, valid until the next call. NULL if the table is full. */
union table_value *table_row(struct table *table, const void *key);

/* The row after @row in no particular order, the first one for NULL, or NULL at the end. */
const union table_value *table_next(const struct table *table, const union table_value *row);

#define table_for_each(row, table)                                        \
	for (const union table_value *row = table_next(table, NULL); row; \
	     row = table_next(table, row))

/* One part of a row's key, counted in the order of plan_rule_key(). */
u64 table_key_number(const struct table *table, const union table_value *row, unsigned int part);
const char *table_key_text(const struct table *table, const union table_value *row,
			   unsigned int part);
/* NO_STACK unless the plan is `by_stack`. */
stack_id table_key_stack(const struct table *table, const union table_value *row);

/* ==== The device's engine ==== */

/*
 * From `open`: split each interval into slices of @period_ns, which must divide it. As each ends,
 * @slice finds that slice's rows in the table, and `report` finds the table empty. @index counts
 * from 0 in each interval, and skips the slices that the loop was too late for.
 */
typedef void slice_fn(struct prof_dev *dev, unsigned int index);
void prof_dev_slice(struct prof_dev *dev, u64 period_ns, slice_fn *slice);
/* What its engine has seen; the BPF engine's is as of the last report. */
struct tally prof_dev_tally(struct prof_dev *dev);
/* Threads that have joined a task target. In the BPF engine, known only with user stacks. */
u64 prof_dev_births(struct prof_dev *dev);
/* What is pending, if the ring engine is pairing events; else NULL. */
const struct starts *prof_dev_starts(struct prof_dev *dev);

/* ==== Histograms ==== */
/*
 * A distribution of 64-bit values. The count, total, minimum and maximum are exact, and percentiles
 * are within 1%.
 */

/* All zeroes while the histogram is empty. */
struct histogram_figures {
	u64 count;
	u64 total; /* wraps at 64 bits */
	u64 min, max;
};

/* Values are u64, or s64 passed as u64. */
struct histogram *histogram_new(bool is_signed);
void histogram_free(struct histogram *histogram);

void histogram_add(struct histogram *histogram, u64 value);

const struct histogram_figures *histogram_figures(const struct histogram *histogram);
/* The least value that @percent of the values do not exceed; 0 if there are none. */
u64 histogram_percentile(const struct histogram *histogram, unsigned int percent);
/* Whether the true total needs more than 64 bits. */
bool histogram_wrapped(const struct histogram *histogram);
/* Rounded toward zero. If the total has wrapped, it is an estimate like the percentiles. */
u64 histogram_mean(const struct histogram *histogram);

/* ==== Rows by instance, event and stack ==== */
/* What most profilers with plans share. */

/* Compiles @text, and on failure says that it was given as @what, such as "key=". */
int breakdown_compile(struct event *event, const char *what, const char *text, struct expr **expr,
		      struct error *err);

/* Adds one part of a row's key as a cell, be it text or a number. */
void breakdown_key_cell(struct prof_dev *dev, struct report *report, const union table_value *row,
			unsigned int part);

/* For a COLUMN_HIST or COLUMN_DURATION_HIST. */
void breakdown_hist_cell(struct report *report, const struct histogram *histogram);

/*
 * By instance. Under --perins these add the CPU or thread as the rule's next key, as a column, and
 * as its cell; otherwise they do nothing.
 */
int breakdown_key_instance(struct prof_dev *dev, struct plan_rule *rule, struct error *err);
void breakdown_instance_column(struct prof_dev *dev, struct report *report, unsigned int sort_rank);
void breakdown_instance_cell(struct prof_dev *dev, struct report *report, u64 instance);
/* The instance of a row whose last key it is, or 0. */
u64 breakdown_row_instance(struct prof_dev *dev, const union table_value *row);

/* By event, then instance: a new rule with these keys. */
int breakdown_add_rule(struct prof_dev *dev, struct event *event, struct plan_rule **rule,
		       struct error *err);

/* The index in dev->events of such a row's event. */
unsigned int breakdown_row_event(struct prof_dev *dev, const union table_value *row);

/* What to call each of dev->events. No two have the same name, even if one is listed twice. */
struct event_names {
	string_vec full;  /* for JSON: the alias, or "sys:name" */
	string_vec brief; /* for text: without "sys:", unless that is ambiguous */
};

void event_names_init(struct event_names *names, const event_vec *events);
/* Likewise, but only those of one -e are told apart. */
void event_names_init_by_stage(struct event_names *names, const event_vec *events);
void event_names_free(struct event_names *names);

/* The instance's and the event's columns and cells. Rows go by instance, then in the order of -e. */
void breakdown_columns(struct prof_dev *dev, struct report *report);
void breakdown_cells(struct prof_dev *dev, struct report *report, const struct event_names *names,
		     u64 instance, unsigned int event);

/* A thread's name, for a row whose first hit had @label: a child's first hits have its parent's. */
const char *breakdown_thread_name(struct prof_dev *dev, pid_t tid, const char *label);

/* By stack. From `open`: splits the rows if any event has a stack, and takes over the exports. */
void breakdown_by_stack(struct prof_dev *dev);
/* After a row's last cell. */
void breakdown_stack(struct prof_dev *dev, struct report *report, const union table_value *row);
/* Exports a row's stack. A picture puts it under @name. @tid is 0 if the row is no thread. */
void breakdown_export(struct prof_dev *dev, const union table_value *row, const char *name,
		      pid_t tid, u64 weight);

/* ==== printkey= ==== */
/* An expression that turns a row's key into text, when the row is reported. */

/* @text sees the variable `key`: a u64, or a string if @kind is EXPR_TEXT. */
int key_printer_new(struct prof_dev *dev, const char *text, enum expr_kind kind,
		    struct key_printer **printer, struct error *err);
void key_printer_free(struct key_printer *printer);

/*
 * What the expression printed or, if nothing, its value, for one part of the key of a row in the
 * device's table. Valid until the next call.
 */
const char *key_printer_format(struct key_printer *printer, const union table_value *row,
			       unsigned int part);
/* Likewise, for a key that is in no row. */
const char *key_printer_format_number(struct key_printer *printer, u64 key);
