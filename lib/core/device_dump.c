// SPDX-License-Identifier: GPL-2.0-only
/* The device tree, for SIGUSR2. */
#include "core/device_private.h"

#include <inttypes.h>

#include "target/cpus.h"

#define INDENT 4

static const char *const state_names[] = {
	[DEVICE_OFF] = "off",
	[DEVICE_INACTIVE] = "inactive",
	[DEVICE_ACTIVE] = "active",
	[DEVICE_EXIT] = "exit",
};

static size_t count_active(const struct device *device)
{
	size_t active = (device->state == DEVICE_ACTIVE) + device->clones.len;

	vec_for_each(child, &device->children)
		active += count_active(*child);
	return active;
}

static void dump_target(const struct device *device, int indent, struct writer *out)
{
	const struct target *target = device->dev.target;
	__autovec pid_vec tids = {};
	__autovec thread_vec threads = {};

	writer_printf(out, "%*scpus: ", indent, "");
	write_cpus(out, target->cpus);
	vec_for_each(cgroup, &target->cgroups) {
		writer_printf(out, "%*scgroup: ", indent, "");
		write_escaped(out, cgroup->path, strlen(cgroup->path));
		writer_char(out, '\n');
	}
	if (target->kind != TARGET_TASKS)
		return;

	if (device_members(device))
		members_list(device_members(device), &tids);
	else
		target_list_threads(target, &threads);
	vec_for_each(thread, &threads)
		vec_push(&tids, thread->tid);
	writer_printf(out, "%*sthreads: ", indent, "");
	write_ranges(out, &tids);
}

static void dump_engine(const struct device *device, int indent, struct writer *out)
{
	writer_printf(out, "%*sengine: %s", indent, "", device_engine_name(device));
	if (device_counts_in_kernel(device)) {
		device->engine->ops->describe(device->engine, out);
		vec_for_each(event, &device->dev.events)
			writer_printf(out, "\n%*sevent: %s", indent, "", (*event)->full_name);
	}
	writer_printf(out, "\n%*sevents collected: %" PRIu64 "\n", indent, "",
		      device_events(device));
	vec_for_each(source, &device->sources)
		if ((*source)->ops->describe)
			(*source)->ops->describe(*source, indent, out);
}

static void dump(struct device *device, int indent, struct writer *out)
{
	const char *name = device->dev.monitor->name;

	writer_printf(out, "%*s- %s: %s%s\n", indent, "", name, state_names[device->state],
		      device->parent ? ", forwards to its parent" : "");
	indent += INDENT;
	dump_target(device, indent, out);
	dump_engine(device, indent, out);
	if (device->dev.monitor->dump && !device->closed)
		device->dev.monitor->dump(&device->dev, indent);
	vec_for_each(child, &device->children)
		dump(*child, indent, out);
	vec_for_each(clone, &device->clones)
		writer_printf(out, "%*s- %s: %s, clone for thread %d\n", indent, "", name,
			      state_names[(*clone)->state], (*clone)->thread.tid);
}

void device_statistics(struct device *device)
{
	context_drain(device->context);
	vec_for_each(child, &device->children)
		if (!(*child)->closed)
			device_statistics(*child);
	if (!device->dev.monitor->statistics)
		return;
	device_collect(device);
	device->dev.monitor->statistics(&device->dev);
}

void device_dump(struct device *device, struct writer *out)
{
	const struct context *context = device->context;

	writer_printf(out, "active devices: %zu\n", count_active(device));
	dump(device, 0, out);
	writer_printf(out, "clock: %s\n", event_clock_name(&context->clock));
	if (context->order.inputs.len)
		writer_printf(out, "order: %zu rings, %s %" PRIu64 ", maybe lost %" PRIu64 "\n",
			      context->order.inputs.len,
			      context->order.strict ? "fixed" : "unordered", context->order.late,
			      context->order.maybe_lost);
}
