// SPDX-License-Identifier: GPL-2.0-only
/* The tracepoints that make up a timeline. */
#include <kscope/timeline.h>

#include "timeline.h"

struct source {
	const char *system, *name;
	bool required;
	const char *successor; /* of the same system; where it exists, it reports the same hits */
};

static const struct source sources[] = {
	{ "sched", "sched_switch", .required = true },
	{ "sched", "sched_waking" },
	{ "sched", "sched_wakeup" },
	{ "sched", "sched_wakeup_new" },
	{ "sched", "sched_migrate_task" },
	{ "sched", "sched_process_fork" },
	{ "sched", "sched_process_exec" },
	{ "sched", "sched_process_exit" },
	{ "sched", "sched_process_wait" },
	{ "sched", "sched_process_hang" },
	{ "irq", "softirq_entry" },
	{ "irq", "softirq_exit" },
	{ "irq", "irq_handler_entry" },
	{ "irq", "irq_handler_exit" },
	{ "ipi", "ipi_send_cpu" },
	{ "ipi", "ipi_send_cpumask" },
	{ "ipi", "ipi_raise", .successor = "ipi_send_cpu" },
	{ "cpuhp", "cpuhp_enter" },
	{ "cpuhp", "cpuhp_exit" },
	{ "gpu_mem", "gpu_mem_total" },
};

static bool was_given(const struct prof_dev *dev, const char *full_name)
{
	vec_for_each(event, &dev->events)
		if (streq((*event)->full_name, full_name) && perfetto_sees_all(*event, true))
			return true;
	return false;
}

static int add_source(struct prof_dev *dev, const struct source *source, struct error *err)
{
	__autofree char *name = xasprintf("%s:%s", source->system, source->name);
	struct event *event;
	int r;

	if (was_given(dev, name) ||
	    (source->successor &&
	     machine_has_event(dev->machine, source->system, source->successor)))
		return 0;
	if (!source->required && !machine_has_event(dev->machine, source->system, source->name)) {
		output_notice(dev->output, "leaving out %s, which this kernel lacks", name);
		return 0;
	}
	r = prof_dev_add_tracepoint(dev, name, NULL, &event, err);
	/* Even with -g: a stack for each of these would cost more than all the rest. */
	if (r == 0)
		event_drop_stack(event);
	return r;
}

int sources_add(struct prof_dev *dev, struct error *err)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(sources); i++)
		r = add_source(dev, &sources[i], err);
	/* A uprobe on whole CPUs would slow down every process that maps its file. */
	vec_for_each(event, &dev->events)
		if (!event_is_uprobe(*event))
			event_watch_all_tasks(*event);
	return r;
}
