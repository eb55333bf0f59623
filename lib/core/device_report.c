// SPDX-License-Identifier: GPL-2.0-only
/* A device's timers: intervals, their slices, and the drain that keeps rare events prompt. */
#include "core/device_private.h"

#include "report/report.h"

#define DRAIN_NS (100 * NSEC_PER_MSEC)
/* While there are stacks to name: a program may be deleted moments after it has run. */
#define BUSY_DRAIN_NS (10 * NSEC_PER_MSEC)

void prof_dev_slice(struct prof_dev *dev, u64 period_ns, slice_fn *slice)
{
	to_device(dev)->slice = slice;
	to_device(dev)->slice_ns = period_ns;
}

int prof_dev_open_heatmap(struct prof_dev *dev, const char *name, const char *unit,
			  struct heatmap **heatmap, struct error *err)
{
	int r = heatmap_open(name, unit, heatmap, err);

	if (r < 0)
		return r;
	vec_push(&to_device(dev)->heatmaps, *heatmap);
	if (dev->output->path && heatmap_replaces(*heatmap, dev->output->results.fd))
		return error_usage(err,
				   "the heat map would replace the text that -o writes to %s; "
				   "give -o another file",
				   dev->output->path);
	return 0;
}

static void write_heatmaps(struct device *device)
{
	__cleanup(string_vec_free) string_vec written = {};
	__autoerror struct error err = {};

	vec_for_each(heatmap, &device->heatmaps)
		if (heatmap_write(*heatmap, &written, &err) < 0)
			context_fail(device->context, &err);
	output_files(device->context->output, &written);
}

static void end_slice(struct device *device, unsigned int index)
{
	device_collect(device);
	if (!device->slice)
		return;
	device->slice(&device->dev, index);
	table_clear(device->dev.table);
}

static void report(struct device *device, bool last)
{
	struct report_period period = { device_events(device), last, device_lost(device) };

	if (!device->report)
		return;
	report_begin(device->report, &period);
	device->dev.monitor->report(&device->dev, device->report);
	report_end(device->report);
	if (device->dev.table)
		table_clear(device->dev.table);
}

void prof_dev_report_now(struct prof_dev *dev)
{
	report(to_device(dev), false);
}

static void end_interval(struct device *device)
{
	__autoerror struct error err = {};

	vec_for_each(child, &device->children)
		if (!(*child)->closed)
			device_tick(*child);
	report(device, false);
	if (!device->parent)
		comms_trim(device->dev.machine->comms);
	if (!device->parent && exporting_end_interval(device->context->exporting, &err) < 0)
		context_fail(device->context, &err);
	device_warn_of_losses(device);
}

static void interval_fired(struct timer *timer, u64 periods)
{
	struct device *device = container_of(timer, struct device, interval);
	u64 interval_ns = device->dev.options->interval_ns;
	u64 nr_slices = device->slice ? interval_ns / device->slice_ns : 1;
	u64 passed = device->slice_index + periods, deadline_ns = device->context->deadline_ns;

	/* When the run ends with an interval, the last report takes all of it. */
	if (deadline_ns && monotonic_ns() >= deadline_ns)
		return;
	context_drain(device->context);
	end_slice(device, MIN(passed, nr_slices) - 1);
	device->slice_index = passed % nr_slices;
	if (passed >= nr_slices)
		end_interval(device);
}

static void start_interval(struct device *device)
{
	u64 interval_ns = device->dev.options->interval_ns;

	device->slice_index = 0;
	timer_start(&device->interval, device->slice ? device->slice_ns : interval_ns);
}

void device_tick(struct device *device)
{
	context_drain(device->context);
	end_slice(device, device->slice_index);
	end_interval(device);
	start_interval(device);
}

void device_last_report(struct device *device)
{
	/* Nothing ran, so a table of zeroes would mislead. */
	if (context_command_never_ran(device->context))
		return;
	end_slice(device, device->slice_index);
	device_end_pairs(device);
	/* After -N, samples have come that were not delivered. */
	if (device->dev.monitor->drained)
		device->dev.monitor->drained(
			&device->dev, device->finished ? 0 : prof_dev_now(&device->dev), true);
	report(device, true);
	write_heatmaps(device);
}

void device_redraw(struct device *device)
{
	if (device->report)
		report_redraw(device->report);
}

static void pace_drain(struct device *device)
{
	u64 newest_ns = device->context->order.newest_ns;
	bool busy = device->dev.machine->stacks && newest_ns != device->paced_ns;
	u64 period_ns = busy ? BUSY_DRAIN_NS : DRAIN_NS;

	device->paced_ns = newest_ns;
	if (period_ns != device->drain_ns)
		timer_start(&device->drain, device->drain_ns = period_ns);
}

static void drain_fired(struct timer *timer, u64 periods)
{
	struct device *device = container_of(timer, struct device, drain);
	u64 now_ns = prof_dev_now(&device->dev);

	context_drain(device->context);
	pace_drain(device);
	if (device->dev.monitor->drained && device->state == DEVICE_ACTIVE)
		device->dev.monitor->drained(&device->dev, now_ns, false);
	if (!device->dev.options->interval_ns &&
	    monotonic_ns() - device->lost_told_at_ns >= NSEC_PER_SEC)
		device_warn_of_losses(device);
}

int device_open_timers(struct device *device, struct error *err)
{
	struct loop *loop = &device->context->loop;
	int r = timer_open(&device->drain, loop, drain_fired, err);

	if (r == 0 && device->dev.options->interval_ns)
		r = timer_open(&device->interval, loop, interval_fired, err);
	return r;
}

void device_start_timers(struct device *device)
{
	const struct prof_dev *dev = &device->dev;
	/* Rows wait for their report anyway, but a mapped file has to be opened soon. */
	bool prompt = !dev->plan || dev->output->shared || dev->options->max_events ||
		      dev->machine->stacks;

	start_interval(device);
	device->lost_told_at_ns = monotonic_ns();
	device->paced_ns = UINT64_MAX;
	if (prompt && (device->capture || (device->engine && engine_sends(device->engine))))
		pace_drain(device);
}
