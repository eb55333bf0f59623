// SPDX-License-Identifier: GPL-2.0-only
/* The keys, columns and cells that split a plan's table by instance and by event. */
#include <kscope/monitor.h>
#include <kscope/plan.h>
#include "aggregate/histogram.h"
#include "target/comms.h"

int breakdown_compile(struct event *event, const char *what, const char *text, struct expr **expr,
		      struct error *err)
{
	int r = event_compile(event, text, expr, err);

	if (r < 0)
		error_prefix(err, "%s of %s", what, event->full_name);
	return r;
}

const char *breakdown_thread_name(struct prof_dev *dev, pid_t tid, const char *label)
{
	const char *last = comms_renamed(dev->machine->comms, tid);

	/* The row's id may not be the one that perf knows the thread by. */
	vec_for_each(event, &dev->events)
		if ((*event)->pulled)
			return label;
	return last && machine_in_initial_pid_namespace(dev->machine) ? last : label;
}

void breakdown_key_cell(struct prof_dev *dev, struct report *report, const union table_value *row,
			unsigned int part)
{
	enum expr_kind kind = dev->plan->keys[part].kind;

	if (kind == EXPR_TEXT)
		report_text(report, table_key_text(dev->table, row, part));
	else
		report_integer(report, table_key_number(dev->table, row, part),
			       kind == EXPR_SIGNED);
}

void breakdown_hist_cell(struct report *report, const struct histogram *histogram)
{
	u64 counts[REPORT_HIST_BUCKETS] = {};

	histogram_by_bits(histogram, counts + REPORT_HIST_ZERO);
	report_hist(report, counts);
}

int breakdown_key_instance(struct prof_dev *dev, struct plan_rule *rule, struct error *err)
{
	struct expr *key;
	int r;

	if (!dev->options->per_instance)
		return 0;
	r = event_compile(rule->event, prof_dev_by_thread(dev) ? "_tid" : "_cpu", &key, err);
	if (r < 0)
		return r;
	plan_rule_key(rule, key);
	return 0;
}

void breakdown_instance_column(struct prof_dev *dev, struct report *report, unsigned int sort_rank)
{
	if (!dev->options->per_instance)
		return;
	if (prof_dev_by_thread(dev))
		report_column(report, KEY_COLUMN(COLUMN_INTEGER, "tid", "[THREAD]", sort_rank));
	else
		report_column(report, KEY_COLUMN(COLUMN_INTEGER, "cpu", "[CPU]", sort_rank));
}

void breakdown_instance_cell(struct prof_dev *dev, struct report *report, u64 instance)
{
	if (dev->options->per_instance)
		report_signed(report, instance);
}

u64 breakdown_row_instance(struct prof_dev *dev, const union table_value *row)
{
	if (!dev->options->per_instance)
		return 0;
	return table_key_number(dev->table, row, dev->plan->nr_keys - 1);
}

int breakdown_add_rule(struct prof_dev *dev, struct event *event, struct plan_rule **rule,
		       struct error *err)
{
	*rule = plan_add_rule(dev->plan, event);
	plan_rule_key(*rule, expr_constant(event->index));
	return breakdown_key_instance(dev, *rule, err);
}

static bool is_listed(const string_vec *names, size_t first, const char *name)
{
	for (size_t i = first; i < names->len; i++)
		if (streq(names->at[i], name))
			return true;
	return false;
}

static void add_unique(string_vec *names, size_t first, const char *name)
{
	char *unique = xstrdup(name);

	for (unsigned int number = 2; is_listed(names, first, unique); number++) {
		free(unique);
		unique = xasprintf("%s_%u", name, number);
	}
	vec_push(names, unique);
}

/* As with the entry and return probes of one function. */
static bool label_is_ambiguous(const event_vec *events, const struct event *event)
{
	vec_for_each(other, events)
		if (streq(event_label(*other), event_label(event)) &&
		    !streq((*other)->full_name, event->full_name))
			return true;
	return false;
}

/* The name differs from those at @first and after. */
static void add_name(struct event_names *names, const event_vec *events, size_t first)
{
	const struct event *event = events->at[names->full.len];
	const char *full = event_attribute(event, ATTR_ALIAS) ?: event->full_name;

	add_unique(&names->full, first, full);
	add_unique(&names->brief, first,
		   label_is_ambiguous(events, event) ? full : event_label(event));
}

void event_names_init(struct event_names *names, const event_vec *events)
{
	while (names->full.len < events->len)
		add_name(names, events, 0);
}

void event_names_init_by_stage(struct event_names *names, const event_vec *events)
{
	for (size_t i = 0, first = 0; i < events->len; i++) {
		if (events->at[i]->stage != events->at[first]->stage)
			first = i;
		add_name(names, events, first);
	}
}

void event_names_free(struct event_names *names)
{
	string_vec_free(&names->full);
	string_vec_free(&names->brief);
}

void breakdown_columns(struct prof_dev *dev, struct report *report)
{
	breakdown_instance_column(dev, report, 1);
	report_column(report, KEY_COLUMN(COLUMN_INTEGER, .sort_rank = 2));
	report_column(report, KEY_COLUMN(COLUMN_TEXT, .name = "event"));
	report_column(report, KEY_COLUMN(COLUMN_TEXT, .title = "event"));
}

void breakdown_cells(struct prof_dev *dev, struct report *report, const struct event_names *names,
		     u64 instance, unsigned int event)
{
	breakdown_instance_cell(dev, report, instance);
	report_unsigned(report, event);
	report_text(report, names->full.at[event]);
	report_text(report, names->brief.at[event]);
}

void breakdown_by_stack(struct prof_dev *dev)
{
	vec_for_each(event, &dev->events)
		dev->plan->by_stack |= event_has_stack(*event);
	dev->exports_itself = true;
}

void breakdown_stack(struct prof_dev *dev, struct report *report, const union table_value *row)
{
	report_stack(report, dev->machine->stacks, table_key_stack(dev->table, row));
}

void breakdown_export(struct prof_dev *dev, const union table_value *row, const char *name,
		      pid_t tid, u64 weight)
{
	if (!weight || !prof_dev_exporting(dev))
		return;
	if (!tid && prof_dev_by_thread(dev))
		tid = breakdown_row_instance(dev, row);
	prof_dev_export(dev, &(struct profile_sample){
				     .time_ns = prof_dev_now(dev),
				     .pid = tid,
				     .tid = tid,
				     .comm = name,
				     .stack = table_key_stack(dev->table, row),
				     .count = weight,
			     });
}

unsigned int breakdown_row_event(struct prof_dev *dev, const union table_value *row)
{
	return table_key_number(dev->table, row, 0);
}
