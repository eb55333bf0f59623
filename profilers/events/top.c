// SPDX-License-Identifier: GPL-2.0-only
/* Which keys account for most. */
#include <ctype.h>

#include <kscope/monitor.h>
#include <kscope/plan.h>

enum { RANK_TOP_BY = 1, RANK_OTHERS, RANK_KEY };

struct sum {
	const char *name;
	unsigned int value, sort_rank;
};

struct top {
	const char *key_text;
	bool only_comm;

	const char *key_name; /* NULL if the rows are threads */
	VEC(struct sum) sums;
	/* The plan's values that hold comm= and the thread's name; -1 if unused. */
	int given_comm, thread_comm;
	struct key_printer *printkey;
};

static const struct top defaults = { .given_comm = -1, .thread_comm = -1 };

static const struct option_spec options[] = {
	OPTION_STRING(struct top, key_text, "key", "EXPR",
		      "Row key of the events without key= (default: the thread id)", .letter = 'k'),
	OPTION_FLAG(struct top, only_comm, "only-comm", "Group the rows by COMM, and drop the key"),
	{},
};

static const char *key_of(const struct top *top, const struct event *event)
{
	return event_attribute(event, ATTR_KEY) ?: top->key_text;
}

static int check_keys(struct prof_dev *dev, struct error *err)
{
	const struct event *first = dev->events.at[0];
	struct top *top = dev->state;

	top->key_name = key_of(top, first);
	vec_for_each(event, &dev->events) {
		if (!key_of(top, *event) != !top->key_name)
			return error_usage(err,
					   "%s has a key, but %s has none; give it key= too, "
					   "or give -k for all the rest",
					   (top->key_name ? first : *event)->full_name,
					   (top->key_name ? *event : first)->full_name);
		if (top->only_comm && top->key_name && !event_attribute(*event, ATTR_COMM))
			return error_usage(err,
					   "--only-comm has no name for the keys of %s; give it "
					   "comm=, or drop the keys to group by thread name",
					   (*event)->full_name);
	}
	return 0;
}

static int add_key(struct prof_dev *dev, struct plan_rule *rule, struct error *err)
{
	const char *what = event_attribute(rule->event, ATTR_KEY) ? "key=" : "-k";
	struct top *top = dev->state;
	struct expr *key;
	int r = breakdown_compile(rule->event, what, key_of(top, rule->event) ?: "_tid", &key, err);

	if (r < 0)
		return r;
	if (top->only_comm)
		expr_free(key);
	else
		plan_rule_key(rule, key);
	return 0;
}

static int add_comm(struct prof_dev *dev, struct plan_rule *rule, struct error *err)
{
	const char *given = event_attribute(rule->event, ATTR_COMM);
	struct top *top = dev->state;
	int *label = given ? &top->given_comm : &top->thread_comm;
	__cleanup(expr_freep) struct expr *comm = NULL;
	int r;

	if (!given && top->key_name)
		return 0;
	r = breakdown_compile(rule->event, "comm=", given ?: "_comm", &comm, err);
	if (r < 0)
		return r;
	if (expr_kind(comm) != EXPR_TEXT)
		return error_usage(err,
				   "comm= of %s: '%s' is a number; give text, such as a string "
				   "field, comm_get(%s) or ksymbol(%s)",
				   rule->event->full_name, given, given, given);
	if (top->only_comm) {
		plan_rule_key(rule, TAKE(comm));
		return 0;
	}
	if (*label < 0)
		*label = plan_add_value(dev->plan, PLAN_LABEL);
	plan_rule_update(rule, *label, TAKE(comm));
	return 0;
}

static void add_sum(struct prof_dev *dev, struct plan_rule *rule, struct expr *expr,
		    const char *name, unsigned int sort_rank)
{
	unsigned int value = plan_add_value(dev->plan, expr ? PLAN_SUM : PLAN_COUNT);
	struct top *top = dev->state;

	plan_rule_update(rule, value, expr);
	vec_push(&top->sums, (struct sum){ name, value, sort_rank });
}

static int add_sums(struct prof_dev *dev, struct plan_rule *rule, struct error *err)
{
	struct event *event = rule->event;
	const char *alias = event_attribute(event, ATTR_ALIAS);
	bool any = false;

	vec_for_each(attribute, &event->attributes) {
		bool by = attribute->id == ATTR_TOP_BY;
		struct expr *expr;
		int r;

		if (!by && attribute->id != ATTR_TOP_ADD)
			continue;
		r = breakdown_compile(event, by ? "top-by=" : "top-add=", attribute->value, &expr,
				      err);
		if (r < 0)
			return r;
		add_sum(dev, rule, expr, alias && !any ? alias : attribute->value,
			by ? RANK_TOP_BY : RANK_OTHERS);
		any = true;
	}
	if (!any)
		add_sum(dev, rule, NULL, event_label(event), RANK_OTHERS);
	return 0;
}

static int add_event(struct prof_dev *dev, struct event *event, struct error *err)
{
	const char *printkey = event_attribute(event, ATTR_PRINTKEY);
	struct plan_rule *rule = plan_add_rule(dev->plan, event);
	struct top *top = dev->state;
	int r;

	r = add_key(dev, rule, err);
	if (r < 0)
		return r;
	r = add_comm(dev, rule, err);
	if (r < 0)
		return r;
	r = breakdown_key_instance(dev, rule, err);
	if (r < 0)
		return r;
	r = add_sums(dev, rule, err);
	if (r < 0 || !printkey || top->printkey || top->only_comm)
		return r;
	return key_printer_new(dev, printkey, expr_kind(rule->keys.at[0]), &top->printkey, err);
}

/* The column that the rows are first sorted by. */
static const struct sum *leading_sum(const struct top *top)
{
	vec_for_each(sum, &top->sums)
		if (sum->sort_rank == RANK_TOP_BY)
			return sum;
	return top->sums.at;
}

static int top_open(struct prof_dev *dev, struct error *err)
{
	int r = check_keys(dev, err);

	for (size_t i = 0; r >= 0 && i < dev->events.len; i++)
		r = add_event(dev, dev->events.at[i], err);
	if (r < 0)
		return r;
	breakdown_by_stack(dev);
	dev->profile.event = leading_sum(dev->state)->name;
	return 0;
}

/* A column's title is its name in upper case. */
static void add_column(struct report *report, struct column column, const char *title)
{
	__autofree char *upper = title ? xstrdup(title) : NULL;

	for (char *at = upper; at && *at; at++)
		*at = toupper((u8)*at);
	column.title = upper;
	report_column(report, column);
}

static bool has_comm_label(const struct top *top)
{
	return top->given_comm >= 0 || top->thread_comm >= 0;
}

static void add_columns(struct prof_dev *dev, struct report *report)
{
	enum column_type type = dev->plan->keys[0].kind == EXPR_TEXT ? COLUMN_TEXT : COLUMN_INTEGER;
	struct top *top = dev->state;
	const char *name = top->key_name ?: "pid";
	bool repeats_instance =
		!top->key_name && dev->options->per_instance && prof_dev_by_thread(dev);

	breakdown_instance_column(dev, report, RANK_KEY);
	if (!top->only_comm)
		add_column(report, KEY_COLUMN(type, name, .sort_rank = RANK_KEY),
			   top->printkey || repeats_instance ? NULL : name);
	if (top->printkey)
		add_column(report, LABEL_COLUMN(COLUMN_TEXT, "key"), name);
	vec_for_each(sum, &top->sums)
		add_column(report,
			   VALUE_COLUMN(COLUMN_INTEGER, sum->name, .sort_rank = sum->sort_rank,
					.measure = COLUMN_SUM),
			   sum->name);
	if (top->only_comm)
		report_column(report, KEY_COLUMN(COLUMN_TEXT, "comm", "COMM", RANK_KEY));
	else if (has_comm_label(top))
		report_column(report, LABEL_COLUMN(COLUMN_TEXT, "comm", "COMM"));
}

static const char *label_of(const union table_value *row, int value)
{
	return value < 0 ? NULL : row[value].label;
}

static const char *comm_of(struct prof_dev *dev, const union table_value *row)
{
	struct top *top = dev->state;

	if (top->only_comm)
		return table_key_text(dev->table, row, 0);
	if (label_of(row, top->given_comm) || !label_of(row, top->thread_comm))
		return label_of(row, top->given_comm);
	return breakdown_thread_name(dev, table_key_number(dev->table, row, 0),
				     label_of(row, top->thread_comm));
}

static void export_row(struct prof_dev *dev, const union table_value *row)
{
	struct top *top = dev->state;
	const struct sum *leading = leading_sum(top);
	bool is_thread = !top->key_name && !top->only_comm;
	s64 weight = row[leading->value].sum;

	if (weight < 0)
		output_gap(dev->output, "the exports leave out the rows whose %s is negative",
			   leading->name);
	else
		breakdown_export(dev, row, comm_of(dev, row) ?: leading->name,
				 is_thread ? table_key_number(dev->table, row, 0) : 0, weight);
}

static void add_row(struct prof_dev *dev, struct report *report, const union table_value *row)
{
	struct top *top = dev->state;

	breakdown_instance_cell(dev, report, breakdown_row_instance(dev, row));
	if (!top->only_comm)
		breakdown_key_cell(dev, report, row, 0);
	if (top->printkey)
		report_text(report, key_printer_format(top->printkey, row, 0));
	/* A difference of unsigned fields is unsigned, yet no true sum comes near 2^63. */
	vec_for_each(sum, &top->sums)
		report_signed(report, row[sum->value].sum);
	if (top->only_comm || has_comm_label(top))
		report_text(report, comm_of(dev, row));
	breakdown_stack(dev, report, row);
	if (prof_dev_exporting(dev))
		export_row(dev, row);
}

static void top_report(struct prof_dev *dev, struct report *report)
{
	report_show_events(report);
	add_columns(dev, report);
	table_for_each(row, dev->table)
		add_row(dev, report, row);
}

static void top_close(struct prof_dev *dev)
{
	struct top *top = dev->state;

	vec_free(&top->sums);
	key_printer_free(top->printkey);
}

static const char *const examples[] = {
	"top -e sched:sched_switch,sched:sched_wakeup --only-comm",
	"top -e 'raw_syscalls:sys_enter//key=id/comm=syscall_name(id)/' -p 812",
	"top -e 'sched:sched_process_exec//key=filename/' -i 0 -- make",
	"top -e 'kmem:kmalloc//key=call_site/comm=ksymbol(call_site)/top-by=bytes_alloc/'",
	"top -e block:block_rq_issue --only-comm -g --export issuers.svg --duration 10s",
	NULL,
};

MONITOR(top) = {
	.name = "top",
	.subject = SUBJECT_EVENTS,
	.summary = "Rank the keys that account for most events",
	.description =
		"Each row is a key: key=, else -k, else the thread. Each event adds a column that "
		"counts it, or one for each top-by= and top-add= that sums the expression. Rows are "
		"sorted by the top-by= columns, then by the rest. -g splits them by stack. A "
		"terminal shows a live view.",
	.examples = examples,
	.event_template =
		"/./[key=./][printkey=./][top-by=./][top-add=./][comm=./][alias=./][stack/]",
	.flags = MONITOR_EVENTS | MONITOR_PLAN | MONITOR_SCREEN | MONITOR_KERNEL_STACKS,
	.options = options,
	.state_size = sizeof(struct top),
	.defaults = &defaults,
	.interval_ns = NSEC_PER_SEC,
	.open = top_open,
	.report = top_report,
	.close = top_close,
};
