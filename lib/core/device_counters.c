// SPDX-License-Identifier: GPL-2.0-only
/* Gives a device counter groups in place of sampled events. */
#include "core/counting.h"
#include "core/device_private.h"

static int check_countable(struct prof_dev *dev, const struct event *event, struct error *err)
{
	if (event->exec)
		return error_usage(err,
				   "%s counts %s without seeing its hits, so exec= cannot run; "
				   "use trace",
				   dev->monitor->name, event->full_name);
	if (event->weighted)
		output_warn(dev->output, "the counter of %s adds up nanoseconds, not hits",
			    event->full_name);
	return 0;
}

int counting_take_events(struct prof_dev *dev, struct counters *counters, struct error *err)
{
	struct device *device = to_device(dev);

	if (device->sources.len)
		return error_usage(err, "%s cannot count a profiler; name its events",
				   dev->monitor->name);
	if (dev->events.len > COUNTERS_MAX)
		return error_usage(err, "%s counts at most %d events, not %zu; narrow -e",
				   dev->monitor->name, COUNTERS_MAX, dev->events.len);
	vec_for_each(event, &dev->events) {
		int r = check_countable(dev, *event, err);

		if (r < 0)
			return r;
		counters_add(counters, (struct counter){ counters->all.len, *event });
	}
	device->captured.len = 0;
	return 0;
}

void counting_add(struct prof_dev *dev, struct counters *counters)
{
	struct device *device = to_device(dev);
	const struct sampling anchor = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.exclude_kernel = true,
		.counters = counters,
	};

	vec_push(&device->captured,
		 sampled_event_new(dev->monitor->name, &anchor, dev->machine, &device->listed));
}

int counting_add_led(struct prof_dev *dev, struct counters *counters, const struct sampling *ticks,
		     struct error *err)
{
	struct sampling anchor = *ticks;

	anchor.type = PERF_TYPE_SOFTWARE;
	anchor.config = PERF_COUNT_SW_CPU_CLOCK;
	anchor.steady = true;
	anchor.counters = counters;
	counters->led = true;
	to_device(dev)->context->clock.monotonic = true;
	return prof_dev_add_sampled(dev, dev->monitor->name, &anchor, err);
}

void counting_end_own_intervals(struct prof_dev *dev)
{
	timer_close(&to_device(dev)->interval);
}
