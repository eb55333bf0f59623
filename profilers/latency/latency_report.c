// SPDX-License-Identifier: GPL-2.0-only
/* The table of delays and, at exit, that of the starts which are overdue. */
#include <inttypes.h>

#include "latency_private.h"

#define OVERDUE_MAX 20
/* Without --than, a start is overdue once it is older than this. */
#define OVERDUE_MIN_NS (100 * NSEC_PER_MSEC)

enum { RANK_INSTANCE = 1, RANK_TOTAL = 4 };
enum { NR_SPREAD_COLUMNS = 6 }; /* from min to max */

static void figure_columns(struct report *report, unsigned int total_sort_rank, bool mean)
{
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "calls", "calls"));
	report_column(report,
		      VALUE_COLUMN(COLUMN_DURATION, "total_ns", "total(us)", total_sort_rank));
	report_column(report, VALUE_COLUMN(COLUMN_DURATION, "min_ns", "min(us)"));
	report_column(report, VALUE_COLUMN(COLUMN_DURATION, NULL, mean ? "avg(us)" : NULL));
	report_column(report, VALUE_COLUMN(COLUMN_DURATION, "p50_ns", mean ? NULL : "p50(us)"));
	report_column(report, VALUE_COLUMN(COLUMN_DURATION, "p95_ns", mean ? NULL : "p95(us)"));
	report_column(report, VALUE_COLUMN(COLUMN_DURATION, "p99_ns", mean ? NULL : "p99(us)"));
	report_column(report, VALUE_COLUMN(COLUMN_DURATION, "max_ns", "max(us)"));
}

static void figure_cells(struct report *report, const struct histogram *delays, u64 untimed)
{
	const struct histogram_figures *figures = histogram_figures(delays);

	report_unsigned(report, figures->count + untimed);
	report_unsigned(report, figures->total);
	if (!figures->count) {
		for (int cell = 0; cell < NR_SPREAD_COLUMNS; cell++)
			report_missing(report, "-");
		return;
	}
	report_unsigned(report, figures->min);
	report_unsigned(report, histogram_mean(delays));
	report_unsigned(report, histogram_percentile(delays, 50));
	report_unsigned(report, histogram_percentile(delays, 95));
	report_unsigned(report, histogram_percentile(delays, 99));
	report_unsigned(report, figures->max);
}

static u64 count_untimed(const struct prof_dev *dev, const union table_value *row)
{
	const struct latency *latency = dev->state;

	return latency->untimed_rule ? row[latency->untimed_value].sum : 0;
}

/* It is rare, so text has the column only when it says something. */
static void untimed_column(struct prof_dev *dev, struct report *report)
{
	const char *name = latency_of(dev)->untimed_column, *title = NULL;

	table_for_each(row, dev->table)
		if (count_untimed(dev, row))
			title = name;
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, name, title));
}

static void instance_columns(struct prof_dev *dev, struct report *report, enum pair_keys keys,
			     unsigned int sort_rank)
{
	const struct latency *latency = dev->state;
	const char *name = latency->key_name, *title = name;

	if (latency->by_process) {
		name = "pid";
		title = "PID";
	} else if (keys != PAIR_BY_VALUE) {
		name = keys == PAIR_BY_CPU ? "cpu" : "tid";
		title = keys == PAIR_BY_CPU ? "CPU" : "THREAD";
	}
	report_column(report, KEY_COLUMN(COLUMN_INTEGER, name, latency->key_printer ? NULL : title,
					 sort_rank));
	if (latency->key_printer)
		report_column(report, LABEL_COLUMN(COLUMN_TEXT, name, title));
	if (keys == PAIR_BY_THREAD)
		report_column(report, LABEL_COLUMN(COLUMN_TEXT, "comm", "comm"));
}

/* What the rows of --perins stand for. An overdue start goes by its key. */
static enum pair_keys row_keys(const struct prof_dev *dev)
{
	return latency_of(dev)->by_cpu ? PAIR_BY_CPU : dev->plan->pairing.keys;
}

void latency_instance_columns(struct prof_dev *dev, struct report *report, unsigned int sort_rank)
{
	instance_columns(dev, report, row_keys(dev), sort_rank);
}

static void instance_cells(struct prof_dev *dev, struct report *report, enum pair_keys keys,
			   u64 key, const char *comm)
{
	const struct latency *latency = dev->state;
	bool by_thread = keys == PAIR_BY_THREAD;

	report_integer(report, key, by_thread || latency->signed_key);
	if (latency->key_printer)
		report_text(report, key_printer_format_number(latency->key_printer, key));
	if (by_thread)
		report_text(report, breakdown_thread_name(dev, (pid_t)key, comm) ?:
					    comms_get(dev->machine->comms, (pid_t)key, -1));
}

void latency_instance_cells(struct prof_dev *dev, struct report *report,
			    const union table_value *row)
{
	const struct latency *latency = dev->state;

	instance_cells(dev, report, row_keys(dev),
		       table_key_number(dev->table, row, LATENCY_INSTANCE),
		       latency->comm_value ? row[latency->comm_value].label : NULL);
}

static void add_columns(struct prof_dev *dev, struct report *report)
{
	const struct latency *latency = dev->state;

	if (dev->options->per_instance)
		latency_instance_columns(dev, report, RANK_INSTANCE);
	latency->class->kind_columns(dev, report);
	figure_columns(report, RANK_TOTAL, latency->class->mean);
	if (latency->class->value_columns)
		latency->class->value_columns(dev, report);
	if (latency->than_ns) {
		report_column(report, VALUE_COLUMN(COLUMN_INTEGER, .name = "than"));
		report_column(report, VALUE_COLUMN(COLUMN_TEXT, .title = "    than(reqs)"));
	}
	if (latency->untimed_rule)
		untimed_column(dev, report);
	report_column(report, VALUE_COLUMN(COLUMN_DURATION_HIST, latency->hist ? "hist" : NULL));
}

static void than_cells(struct report *report, u64 slower, u64 calls)
{
	char text[64];

	snprintf(text, sizeof(text), "%7" PRIu64 " (%3" PRIu64 "%%)", slower, 100 * slower / calls);
	report_unsigned(report, slower);
	report_text(report, text);
}

static void add_cells(struct prof_dev *dev, struct report *report, const union table_value *row)
{
	const struct latency *latency = dev->state;
	const struct histogram *delays = row[latency->delay_value].histogram;

	if (dev->options->per_instance)
		latency_instance_cells(dev, report, row);
	latency->class->kind_cells(dev, report, table_key_number(dev->table, row, LATENCY_KIND));
	figure_cells(report, delays, count_untimed(dev, row));
	if (latency->class->value_cells)
		latency->class->value_cells(dev, report, row);
	if (latency->than_ns)
		than_cells(report, row[latency->than_value].sum,
			   histogram_figures(delays)->count ?: 1);
	if (latency->untimed_rule)
		report_unsigned(report, count_untimed(dev, row));
	breakdown_hist_cell(report, delays);
}

void latency_note_pending(struct prof_dev *dev, const struct pair_start *start, u64 age_ns)
{
	struct latency *latency = dev->state;

	if (age_ns <= (latency->than_ns ?: OVERDUE_MIN_NS))
		return;
	if (latency->class->is_overdue && !latency->class->is_overdue(dev, start->tag))
		return;
	/* Its exit may have been lost, or have come before the start. A command is ended by now. */
	if (dev->plan->pairing.keys == PAIR_BY_THREAD && (s64)start->key > 0 &&
	    !dev->target->on_exec && machine_in_initial_pid_namespace(dev->machine) &&
	    !machine_task_alive(dev->machine, (pid_t)start->key))
		return;
	vec_push(&latency->overdue,
		 (struct overdue){ start->key, age_ns, start->tag, start->stack });
}

void latency_note_early(struct prof_dev *dev, pid_t tid, s64 tag, stack_id stack, u64 age_ns)
{
	struct latency *latency = dev->state;
	size_t nr_overdue = latency->overdue.len;

	latency_note_pending(dev, &(struct pair_start){ .key = tid, .tag = tag, .stack = stack },
			     age_ns);
	if (latency->overdue.len > nr_overdue)
		vec_last(&latency->overdue)->before_run = true;
}

static int oldest_first(const void *left, const void *right)
{
	const struct overdue *a = left, *b = right;

	return COMPARE(b->age_ns, a->age_ns) ?: COMPARE(a->key, b->key);
}

static void add_overdue(struct prof_dev *dev, struct report *report, const struct overdue *overdue,
			bool notes)
{
	const struct latency *latency = dev->state;
	__cleanup(writer_free) struct writer name = {};
	bool idle = dev->plan->pairing.keys == PAIR_BY_THREAD && (s64)overdue->key < 0;

	latency->class->write_start(dev, overdue->tag, &name);
	instance_cells(dev, report, dev->plan->pairing.keys, idle ? 0 : overdue->key, NULL);
	report_text(report, writer_text(&name));
	report_unsigned(report, overdue->age_ns);
	if (notes && overdue->before_run)
		report_text(report, "at least: it began before the run");
	else if (notes)
		report_text(report,
			    latency->ends_filtered ? "its end may have been filtered out" : "");
	if (overdue->stack)
		report_stack(report, dev->machine->stacks, overdue->stack);
}

static void report_overdue(struct prof_dev *dev, struct report *report)
{
	struct latency *latency = dev->state;
	__autofree char *caption = NULL;
	size_t count = latency->overdue.len;
	bool notes = latency->ends_filtered;

	vec_sort(&latency->overdue, oldest_first);
	vec_for_each(overdue, &latency->overdue)
		notes |= overdue->before_run;
	if (!count)
		return;
	caption = count > OVERDUE_MAX ?
			  xasprintf("Overdue at exit, the oldest %d of %zu:", OVERDUE_MAX, count) :
			  xstrdup("Overdue at exit:");
	report_table(report, "overdue", caption);
	instance_columns(dev, report, dev->plan->pairing.keys, 0);
	report_column(report, KEY_COLUMN(COLUMN_TEXT, "start", "start"));
	report_column(report, VALUE_COLUMN(COLUMN_DURATION, "age_ns", "age(us)"));
	if (notes)
		report_column(report, LABEL_COLUMN(COLUMN_TEXT, "note", "note"));
	for (size_t i = 0; i < MIN(count, OVERDUE_MAX); i++)
		add_overdue(dev, report, &latency->overdue.at[i], notes);
}

void latency_report(struct prof_dev *dev, struct report *report)
{
	struct latency *latency = dev->state;
	bool withheld = latency->only_than_ns;

	table_for_each(row, dev->table)
		withheld = withheld && !row[latency->than_value].sum;
	if (!withheld) {
		add_columns(dev, report);
		table_for_each(row, dev->table)
			add_cells(dev, report, row);
	}
	report_overdue(dev, report);
}
