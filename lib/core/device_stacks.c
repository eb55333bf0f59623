// SPDX-License-Identifier: GPL-2.0-only
/* Finds every stack that a tree of devices still needs. */
#include "aggregate/bpf/engine.h"
#include "aggregate/ring_engine.h"
#include "core/device_private.h"
#include "report/sheet.h"

/* Its profiler meets stacks only in the rows of a report. */
static bool only_counts(const struct prof_dev *dev)
{
	return dev->plan && !dev->plan->pairs && !dev->monitor->sample && !dev->monitor->keep;
}

bool device_tells_its_stacks(const struct device *device)
{
	const struct prof_dev *dev = &device->dev;

	vec_for_each(source, &device->sources)
		if (!device_tells_its_stacks(*source))
			return false;
	return dev->keeps_no_stacks || dev->hold_stacks || only_counts(dev);
}

static void hold_starts(const struct starts *starts, struct stacks *stacks)
{
	for (size_t i = 0; starts && i < starts_count(starts); i++)
		stacks_hold(stacks, starts_at(starts, i)->stack);
}

void device_hold_stacks(struct device *device)
{
	struct prof_dev *dev = &device->dev;
	struct stacks *stacks = dev->machine->stacks;

	vec_for_each(source, &device->sources)
		device_hold_stacks(*source);
	if (device->closed)
		return;
	if (dev->table)
		table_for_each(row, dev->table)
			stacks_hold(stacks, table_key_stack(dev->table, row));
	hold_starts(prof_dev_starts(dev), stacks);
	if (device->bpf_engine)
		bpf_engine_hold_stacks(device->bpf_engine);
	if (device->report)
		report_hold_stacks(device->report);
	if (dev->hold_stacks)
		dev->hold_stacks(dev);
}
