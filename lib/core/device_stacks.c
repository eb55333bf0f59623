// SPDX-License-Identifier: GPL-2.0-only
/* Finds every stack that a tree of devices still needs. */
#include "core/device_private.h"
#include "report/sheet.h"
#include "sched/bpf_waits.h"
#include "sched/tracker.h"

/* Its profiler meets stacks only in the rows of a report. */
static bool only_counts(const struct prof_dev *dev)
{
	return dev->plan && !dev->plan->pairs && !dev->monitor->sample && !dev->monitor->keep;
}

bool device_tells_its_stacks(const struct device *device)
{
	const struct prof_dev *dev = &device->dev;

	vec_for_each(child, &device->children)
		if (!device_tells_its_stacks(*child))
			return false;
	return dev->keeps_no_stacks || dev->hold_stacks || only_counts(dev);
}

void device_hold_stacks(struct device *device)
{
	struct prof_dev *dev = &device->dev;
	struct stacks *stacks = dev->machine->stacks;

	vec_for_each(child, &device->children)
		device_hold_stacks(*child);
	if (device->closed)
		return;
	if (dev->table)
		table_for_each(row, dev->table)
			stacks_hold(stacks, table_key_stack(dev->table, row));
	if (device->engine)
		device->engine->ops->hold_stacks(device->engine, stacks);
	device->intervals.last_stack = NO_STACK;
	if (device->intervals.waits)
		bpf_waits_hold_stacks(device->intervals.waits);
	if (device->tracker)
		tracker_hold_stacks(device->tracker, stacks);
	if (device->report)
		report_hold_stacks(device->report);
	if (dev->hold_stacks)
		dev->hold_stacks(dev);
}
