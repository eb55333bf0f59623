// SPDX-License-Identifier: GPL-2.0-only
/* Gives a device counter groups in place of sampled events. */
#include <kscope/sampling.h>
#include "core/device_private.h"
#include "perf/counters.h"
#include "perf/sampling.h"
#include "probe/probe_gate.h"

static int check_countable(struct prof_dev *dev, const struct event *event, struct error *err)
{
	if (event->exec)
		return error_usage(err,
				   "%s counts %s without seeing its hits, so exec= cannot run; "
				   "use trace",
				   dev->monitor->name, event->full_name);
	if (event->pushed || event->pulled)
		return error_usage(
			err,
			"%s reads this kernel's counter of %s, so it has no hits to %s; use stat",
			dev->monitor->name, event->full_name, event->pushed ? "push" : "pull");
	if (probe_gate_drops(event))
		return error_usage(
			err,
			"%s reads a counter, which cannot tell the hits of %s from the other breakpoints that it needs; use stat",
			dev->monitor->name, event->full_name);
	if (event->weighted)
		output_warn(dev->output, "the counter of %s adds up nanoseconds, not hits",
			    event->full_name);
	return 0;
}

int counting_leave_unsampled(struct prof_dev *dev, struct error *err)
{
	struct device *device = to_device(dev);
	size_t nr_counted = 0, nr_kept = 0;

	if (device->children.len)
		return error_usage(err, "%s cannot count a profiler; name its events",
				   dev->monitor->name);
	vec_for_each(event, &device->captured) {
		int r = check_countable(dev, *event, err);

		if (r < 0)
			return r;
		(*event)->counted = (*event)->kind != EVENT_SAMPLED;
		if (!(*event)->counted)
			device->captured.at[nr_kept++] = *event;
		else
			nr_counted++;
	}
	device->captured.len = nr_kept;
	if (nr_counted > COUNTERS_MAX)
		return error_usage(err, "%s counts at most %d events, not %zu; narrow -e",
				   dev->monitor->name, COUNTERS_MAX, nr_counted);
	return 0;
}

struct counters *counting_add(struct prof_dev *dev, unsigned int nr_columns)
{
	struct device *device = to_device(dev);
	const struct sampling anchor = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.exclude_kernel = true,
		.counters = counters_new(dev->machine, nr_columns),
	};

	vec_push(&device->captured,
		 sampled_event_new(dev->monitor->name, &anchor, dev->machine, &device->listed));
	return anchor.counters;
}

int counting_add_led(struct prof_dev *dev, unsigned int nr_columns, const struct sampling *timer,
		     struct counters **counters, struct error *err)
{
	struct sampling anchor = *timer;

	anchor.type = PERF_TYPE_SOFTWARE;
	anchor.config = PERF_COUNT_SW_CPU_CLOCK;
	anchor.steady = true;
	anchor.counters = *counters = counters_new(dev->machine, nr_columns);
	anchor.counters->led = true;
	event_clock_use_monotonic(&to_device(dev)->context->clock);
	return prof_dev_add_sampled(dev, dev->monitor->name, &anchor, err);
}

int counting_refuse_stacks(struct prof_dev *dev, struct error *err)
{
	if (!dev->options->callchain.all_events && !prof_dev_exporting(dev))
		return 0;
	return error_usage(err, "%s only counts here, so it has no stacks to show or export",
			   dev->monitor->name);
}

int counting_refuse_sampling(struct prof_dev *dev, struct error *err)
{
	if (dev->options->max_events)
		return error_usage(err, "%s only counts here, so end it with --duration, not -N",
				   dev->monitor->name);
	return counting_refuse_stacks(dev, err);
}

void counting_end_own_intervals(struct prof_dev *dev)
{
	timer_close(&to_device(dev)->interval);
}
