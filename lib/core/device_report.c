// SPDX-License-Identifier: GPL-2.0-only
/* What a device does at its ticks: intervals, their slices, and markers. */
#include "core/device_private.h"

#include "aggregate/table.h"
#include "export/heatmap/heatmap.h"
#include "export/perfetto/perfetto.h"
#include "report/report.h"
#include "target/comms.h"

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
	struct report_period period = {
		.events = device_events(device),
		.last = last,
		.lost = device_lost(device),
		.wall_ns = event_clock_wall(&device->context->clock, prof_dev_now(&device->dev)),
		.stamp = event_clock_stamp(&device->context->clock, prof_dev_now(&device->dev)),
	};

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

static void break_interval(struct device *device);

static void end_interval(struct device *device)
{
	__autoerror struct error err = {};

	vec_for_each(child, &device->children)
		if (!(*child)->closed)
			break_interval(*child);
	report(device, false);
	if (!device->parent)
		comms_trim(device->dev.machine->comms);
	if (!device->parent && exporting_end_interval(device->context->exporting, &err) < 0)
		context_fail(device->context, &err);
	device_warn_of_losses(device);
}

static void pass_periods(struct device *device, u64 periods)
{
	u64 nr_slices = device->slice ? device->dev.options->interval_ns / device->slice_ns : 1;
	u64 passed = device->slice_index + MIN(MAX(periods, 1), UINT32_MAX);

	end_slice(device, MIN(passed, nr_slices) - 1);
	device->slice_index = passed % nr_slices;
	if (passed >= nr_slices)
		end_interval(device);
}

static void break_interval(struct device *device)
{
	end_slice(device, device->slice_index);
	end_interval(device);
	device_start_interval(device);
}

static void tell_drained(struct device *device, u64 time_ns)
{
	struct prof_dev *dev = &device->dev;

	if (dev->monitor->drained && device->state == DEVICE_ACTIVE)
		dev->monitor->drained(dev, time_ns, false);
	if (!dev->options->interval_ns && !device->context->replay &&
	    prof_dev_now(dev) - device->lost_told_at_ns >= NSEC_PER_SEC)
		device_warn_of_losses(device);
}

static void add_marker(struct context *context, const struct tick *tick)
{
	const struct event_clock *clock = &context->clock;

	output_marker(context->output, event_clock_stamp(clock, tick->time_ns),
		      event_clock_wall(clock, tick->time_ns), tick->text, tick->text_len);
	if (context->exporting->trace)
		perfetto_add_marker(context->exporting->trace, tick->time_ns, tick->text,
				    tick->text_len);
}

void device_take_tick(struct device *device, const struct tick *tick)
{
	if (tick->kind == TICK_INTERVAL)
		pass_periods(device, tick->number);
	else if (tick->kind == TICK_DRAINED)
		tell_drained(device, tick->number);
	else if (tick->kind == TICK_BREAK)
		break_interval(device);
	else if (tick->kind == TICK_MARKER)
		add_marker(device->context, tick);
}

void device_last_report(struct device *device)
{
	if (context_has_no_result(device->context))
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
