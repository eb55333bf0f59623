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
		.sink = device_sink(device),
		.capture = device->capture,
		.any_cpu = !dev->options->target.cpus && !device->parent &&
			   !context->exporting->exports &&
			   (dev->plan || dev->monitor->flags & MONITOR_SOURCES),
	};
	struct source *pull = NULL;
	int r;

	vec_for_each(event, &dev->events) {
		context->order.strict |= (*event)->pushed;
		if (((*event)->pushed || (*event)->pulled) && event_has_stack(*event))
			output_warn(dev->output, "the stacks of %s do not travel with its hits",
				    (*event)->full_name);
	}
	request.ordered = context->order.strict || (dev->plan && dev->plan->pairs);
	r = pull_open(context, &request, &pull, err);
	if (pull)
		vec_push(&device->sources, pull);
	return r ?: push_open(context, &dev->events, &device->push, err);
}

void device_close_streams(struct device *device)
{
	if (device->push) {
		push_loss(device->push, NULL, device_lost_upstream(device));
		push_finish(device->push);
	}
}
