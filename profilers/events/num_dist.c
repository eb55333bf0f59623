// SPDX-License-Identifier: GPL-2.0-only
/* How a number in an event is distributed. */
#include <kscope/monitor.h>
#include <kscope/plan.h>

struct measure {
	struct expr *num; /* the plan's */
	unsigned int value;
	struct heatmap *heatmap; /* the device's */
};

struct num_dist {
	const char *than_text, *heatmap;
	bool hist;

	s64 than;
	VEC(struct measure) measures; /* one for each event */
	struct event_names names;
};

static const struct option_spec options[] = {
	OPTION_STRING(struct num_dist, than_text, "than", "N",
		      "Also print each event whose number exceeds N"),
	OPTION_STRING(struct num_dist, heatmap, "heatmap", "FILE",
		      "Write each number to FILE-EVENT.lat, and draw FILE-EVENT.svg"),
	OPTION_FLAG(struct num_dist, hist, "hist", "Draw each row's distribution"),
	{},
};

/* The number has no unit of its own, but it is often in nanoseconds. */
static int parse_than(struct num_dist *dist, struct error *err)
{
	const char *text = dist->than_text;
	u64 ns;

	if (parse_integer(text, INT64_MIN, INT64_MAX, &dist->than, err) == 0)
		return 0;
	if (text[strspn(text, "0123456789.")] && parse_time(text, 1, &ns, err) == 0) {
		error_clear(err);
		dist->than = ns;
		return 0;
	}
	return error_usage(err,
			   "--than: cannot compare with '%s'; give a whole number of up to 63 "
			   "bits, or a time such as 5ms for a number in nanoseconds",
			   text);
}

/* Events of one sign share a value, so that a row is small however many events there are. */
static unsigned int value_for(struct prof_dev *dev, const struct expr *num)
{
	struct num_dist *dist = dev->state;

	vec_for_each(measure, &dist->measures)
		if (expr_kind(measure->num) == expr_kind(num))
			return measure->value;
	return plan_add_value(dev->plan, PLAN_DISTRIBUTION);
}

static int open_heatmap(struct prof_dev *dev, const struct event *event, struct measure *measure,
			struct error *err)
{
	struct num_dist *dist = dev->state;
	__autofree char *name =
		xasprintf("%s-%s", dist->heatmap, dist->names.brief.at[event->index]);

	/* An alias or a probe's name must not lead into another directory. */
	for (char *at = name + strlen(dist->heatmap); (at = strchr(at, '/'));)
		*at = '_';
	dev->plan->needs_samples = "--heatmap needs the time of each event";
	return prof_dev_open_heatmap(dev, name, expr_text(measure->num), &measure->heatmap, err);
}

static int add_event(struct prof_dev *dev, struct event *event, struct error *err)
{
	const char *text = event_attribute(event, ATTR_NUM);
	struct num_dist *dist = dev->state;
	struct measure measure = {};
	struct plan_rule *rule;
	int r;

	if (!text)
		return error_usage(err,
				   "%s has no num=; name the number to measure, as in "
				   "-e '%s//num=FIELD/', and add the word help to list the fields",
				   event->full_name, event->source);
	r = breakdown_add_rule(dev, event, &rule, err);
	if (r < 0)
		return r;
	r = breakdown_compile(event, "num=", text, &measure.num, err);
	if (r < 0)
		return r;
	measure.value = value_for(dev, measure.num);
	plan_rule_update(rule, measure.value, measure.num);
	vec_push(&dist->measures, measure);
	return dist->heatmap ? open_heatmap(dev, event, vec_last(&dist->measures), err) : 0;
}

static int num_dist_open(struct prof_dev *dev, struct error *err)
{
	struct num_dist *dist = dev->state;

	dev->keeps_no_stacks = true;
	event_names_init(&dist->names, &dev->events);
	vec_for_each(event, &dev->events) {
		int r = add_event(dev, *event, err);

		if (r < 0)
			return r;
	}
	dev->picks_events = dist->than_text;
	if (!dist->than_text) {
		breakdown_by_stack(dev);
		return 0;
	}
	dev->plan->needs_samples = "--than prints single events";
	return parse_than(dist, err);
}

static bool exceeds(const struct expr *num, u64 number, s64 than)
{
	if (expr_kind(num) == EXPR_SIGNED)
		return (s64)number > than;
	return than < 0 || number > (u64)than;
}

static void num_dist_sample(struct prof_dev *dev, const struct sample *sample)
{
	struct num_dist *dist = dev->state;
	const struct measure *measure = &dist->measures.at[sample->event->index];
	struct expr *num = measure->num;
	struct expr_value value;

	/* The engine reports a fault; prof_dev_eval() would count it again. */
	if (!dev->plan->needs_samples || expr_eval(num, &sample->input, &value) < 0)
		return;
	if (measure->heatmap && expr_kind(num) == EXPR_UNSIGNED && value.number > INT64_MAX)
		output_gap(dev->output, "the heat map leaves out the numbers beyond 63 bits; "
					"if they are negative, cast num= to long");
	else if (measure->heatmap)
		heatmap_add(measure->heatmap, sample->time_ns, value.number);
	if (dist->than_text && exceeds(num, value.number, dist->than))
		prof_dev_print_event(dev, sample);
}

static void report_figures(struct report *report, const struct histogram *histogram, bool is_signed)
{
	const struct histogram_figures *figures = histogram_figures(histogram);

	report_unsigned(report, figures->count);
	report_integer(report, figures->total, is_signed);
	report_integer(report, figures->min, is_signed);
	report_integer(report, histogram_mean(histogram), is_signed);
	report_integer(report, histogram_percentile(histogram, 50), is_signed);
	report_integer(report, histogram_percentile(histogram, 95), is_signed);
	report_integer(report, histogram_percentile(histogram, 99), is_signed);
	report_integer(report, figures->max, is_signed);
}

static void num_dist_report(struct prof_dev *dev, struct report *report)
{
	struct num_dist *dist = dev->state;

	breakdown_columns(dev, report);
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "calls", "calls", 3));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "total", "total"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "min", "min"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, .title = "avg"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, .name = "p50"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, .name = "p95"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "p99", "p99"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "max", "max"));
	report_column(report, VALUE_COLUMN(COLUMN_HIST, dist->hist ? "hist" : NULL));

	table_for_each(row, dev->table) {
		unsigned int event = breakdown_row_event(dev, row);
		const struct measure *measure = &dist->measures.at[event];
		const struct histogram *histogram = row[measure->value].histogram;

		breakdown_cells(dev, report, &dist->names, breakdown_row_instance(dev, row), event);
		report_figures(report, histogram, expr_kind(measure->num) == EXPR_SIGNED);
		breakdown_hist_cell(report, histogram);
		breakdown_stack(dev, report, row);
		if (dev->exports_itself)
			breakdown_export(dev, row, dist->names.brief.at[event], 0,
					 histogram_figures(histogram)->count);
		if (histogram_wrapped(histogram))
			output_gap(dev->output,
				   "the total of %s has wrapped at 64 bits, and its average is an "
				   "estimate; scale num= down, or shorten -i",
				   dist->names.full.at[event]);
	}
}

static void num_dist_close(struct prof_dev *dev)
{
	struct num_dist *dist = dev->state;

	vec_free(&dist->measures);
	event_names_free(&dist->names);
}

static const char *const examples[] = {
	"num-dist -e 'block:block_rq_issue//num=bytes/' -i 1000",
	"num-dist -e 'syscalls:sys_exit_read//num=ret/' -p 812 --perins",
	"num-dist -e 'sched:sched_stat_runtime//num=runtime/' --than 3ms",
	NULL,
};

MONITOR(num_dist) = {
	.name = "num-dist",
	.subject = SUBJECT_EVENTS,
	.summary = "Show how a number in an event is distributed",
	.description =
		"Measures the expression that each event gives as num=, in that expression's own "
		"unit. Calls, total, minimum and maximum are exact; percentiles are within 1%.",
	.examples = examples,
	.event_template = "/./num=./[alias=./][stack/]",
	.flags = MONITOR_EVENTS | MONITOR_PLAN | MONITOR_KERNEL_STACKS,
	.options = options,
	.state_size = sizeof(struct num_dist),
	.open = num_dist_open,
	.sample = num_dist_sample,
	.report = num_dist_report,
	.close = num_dist_close,
};
