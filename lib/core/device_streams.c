// SPDX-License-Identifier: GPL-2.0-only
/* Joins a device to the streams of its push= and pull= events. */
#include "core/device_private.h"

#include "stream/pull.h"
#include "stream/push.h"

int device_open_streams(struct device *device, struct error *err)
{
	const struct prof_dev *dev = &device->dev;
	struct context *context = device->context;
	struct pull_request request = {
		.events = &dev->events,
		.options = dev->options,
		.hooks = device_capture_hooks(device),
		.capture = device->capture,
		.any_cpu = !dev->options->target.cpus && !device->parent &&
			   !context->exporting->exports &&
			   (dev->plan || dev->monitor->flags & MONITOR_SOURCES),
	};

	vec_for_each(event, &dev->events) {
		context->order.strict |= (*event)->pushed;
		if (((*event)->pushed || (*event)->pulled) && event_has_stack(*event))
			output_warn(dev->output, "the stacks of %s do not travel with its hits",
				    (*event)->full_name);
	}
	request.ordered = context->order.strict || (dev->plan && dev->plan->pairs);
	return pull_open(context, &request, &device->pull, err) ?:
		       push_open(context, &dev->events, &device->push, err);
}

u64 device_lost_upstream(struct device *device)
{
	return capture_lost(device->capture) + (device->pull ? pull_lost(device->pull) : 0);
}

void device_close_streams(struct device *device)
{
	if (device->pull)
		pull_report(device->pull);
	if (device->push) {
		push_loss(device->push, NULL, device_lost_upstream(device));
		push_finish(device->push);
	}
}
