// SPDX-License-Identifier: GPL-2.0-only
/* Rows and cells from counts. The device's side is in device_counters.c. */
#include <kscope/monitor.h>
#include "event/stored.h"
#include "perf/counters.h"

int counting_check_stored(struct prof_dev *dev, size_t nr_events, struct error *err)
{
	const struct stored *file = dev->machine->stored;
	__cleanup(writer_free) struct writer recorded = {};
	size_t nr_matched = 0;

	vec_for_each(each, &file->events) {
		const struct stored_event *stored = *each;
		const struct event *event =
			stored->index < nr_events ? dev->events.at[stored->index] : NULL;

		if (stored->index == 0)
			nr_matched = recorded.len = 0;
		if (!stored->counted && streq(stored->name, dev->monitor->name) &&
		    nr_matched == nr_events && stored->index == nr_matched)
			return 0;
		if (!stored->counted)
			continue;
		writer_printf(&recorded, "%s%s/%s/", recorded.len ? "," : "", stored->source,
			      stored->filter ?: "");
		if (stored->cpus)
			writer_printf(&recorded, "cpus=%s/", stored->cpus);
		nr_matched += event && streq(event->source, stored->source) &&
			      streq(event->filter_text ?: "", stored->filter ?: "") &&
			      streq(event_attribute(event, ATTR_CPUS) ?: "", stored->cpus ?: "");
	}
	if (!recorded.len || !stored_find(file, dev->monitor->name))
		return stored_lacks(file, dev->monitor->name, err);
	return error_usage(err, "%s has the counts of other events; give -e '%s'", file->path,
			   writer_text(&recorded));
}

void counting_start(struct counters *counters)
{
	counters_read(counters);
	hash_clear(&counters->rows);
}

static int compare_instances(const void *a, const void *b)
{
	return COMPARE(*(const int *)a, *(const int *)b);
}

void counting_report(struct prof_dev *dev, struct counters *counters, struct report *report,
		     counting_row_fn *row)
{
	__autovec VEC(int) instances = {};
	const struct count *counts;

	counters_read(counters);
	hash_for_each(counts, &counters->rows)
		vec_push(&instances, *(const int *)hash_key(&counters->rows, counts));
	vec_sort(&instances, compare_instances);
	vec_for_each(instance, &instances)
		row(dev, report, *instance, hash_find(&counters->rows, instance));
	hash_clear(&counters->rows);
}

void counting_cell(struct report *report, const struct count *count)
{
	if (count_is_known(count))
		report_unsigned(report, count_estimate(count));
	else
		report_missing(report, count->supported ? "<not counted>" : "<not supported>");
}

static void hundredths_cell(struct report *report, double value)
{
	report_unsigned(report, (u64)(100 * value + 0.5));
}

static bool divide(const struct count *over, const struct count *under, double *quotient)
{
	if (!count_is_known(over) || !count_is_known(under) || !under->value)
		return false;
	*quotient = (double)count_estimate(over) / count_estimate(under);
	return true;
}

void counting_ratio_cell(struct report *report, double factor, const struct count *over,
			 const struct count *under)
{
	double quotient;

	if (divide(over, under, &quotient))
		hundredths_cell(report, factor * quotient);
	else
		report_missing(report, "-");
}

void counting_hit_cell(struct report *report, const struct count *accesses,
		       const struct count *misses)
{
	double missed;

	/* Some processors count speculative misses, which can outnumber the accesses. */
	if (divide(misses, accesses, &missed))
		hundredths_cell(report, 100 * MAX(1 - missed, 0));
	else
		report_missing(report, "-");
}

void counting_coverage_cell(struct report *report, const struct count *counts, size_t len)
{
	double least = 1;

	for (size_t i = 0; i < len; i++)
		least = MIN(least, count_coverage(&counts[i]));
	hundredths_cell(report, 100 * least);
}
