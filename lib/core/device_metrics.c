// SPDX-License-Identifier: GPL-2.0-only
#include "core/device_metrics.h"

#include <inttypes.h>

#include "core/device_private.h"
#include "report/metrics.h"
#include "stack/stacks.h"

static u64 lost_with_sources(struct device *device)
{
	u64 lost = device_lost(device) + device->children_lost;

	vec_for_each(child, &device->children)
		if (!(*child)->closed)
			lost += lost_with_sources(*child);
	return lost;
}

static void write_unpaired(const struct tally *tally, struct writer *out)
{
	const char *name = "kscope_unpaired_starts_total";

	metric_write_heading(out, name, "Starts that formed no pair");
	for (enum unpaired why = 0; why < UNPAIRED_NEVER_ENDED; why++)
		writer_printf(out, "%s{cause=\"%s\"} %" PRIu64 "\n", name, unpaired_names[why],
			      tally->unpaired[why]);
}

static void write_stack_losses(const struct context *context, struct writer *out)
{
	__cleanup(string_vec_free) string_vec nameless = {};
	u64 overflowed = 0;

	stacks_shortcomings(context->machine->stacks, &nameless, &overflowed);
	metric_write(out, "kscope_truncated_stacks_total", "Stacks that end in [truncated]",
		     (double)stacks_cuts(context->machine->stacks)->nr_cut);
	metric_write(out, "kscope_lost_stacks_total", "Samples that found the table of stacks full",
		     (double)overflowed);
}

void device_write_metrics(struct device *device, struct writer *out)
{
	struct prof_dev *dev = &device->dev;
	struct tally tally = prof_dev_tally(dev);

	metric_write_heading(out, "kscope_info", "What is running");
	writer_printf(out, "kscope_info{version=\"%s\",profiler=\"%s\",engine=\"%s\"} 1\n",
		      KSCOPE_VERSION, dev->monitor->name, device_engine_name(device));
	metric_write(out, "kscope_events_total", "Events that were counted or delivered",
		     (double)tally.events);
	metric_write(out, "kscope_lost_events_total", "Events that were dropped, for any reason",
		     (double)lost_with_sources(device));
	metric_write(out, "kscope_faulted_events_total",
		     "Events for which an expression had no value",
		     (double)(tally.faulted + device->faults));
	metric_write(out, "kscope_gaps", "Reasons, given on stderr, that results may be incomplete",
		     (double)dev->output->gaps.len);
	if (dev->plan && dev->plan->pairs)
		write_unpaired(&tally, out);
	if (dev->machine->stacks)
		write_stack_losses(device->context, out);
}
