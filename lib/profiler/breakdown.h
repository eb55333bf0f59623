/* SPDX-License-Identifier: GPL-2.0-only */
/* What the profilers with plans share: rows by instance, and rows by event. */
#pragma once

#include "core/prof_dev.h"
#include "report/report.h"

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

static inline unsigned int breakdown_row_event(struct prof_dev *dev, const union table_value *row)
{
	return table_key_number(dev->table, row, 0);
}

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
