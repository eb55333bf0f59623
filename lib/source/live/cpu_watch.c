// SPDX-License-Identifier: GPL-2.0-only
#include "source/live/cpu_watch.h"

void cpu_watch_check(struct cpu_watch *watch)
{
	hotplug_update(&watch->hotplug);
	vec_for_each(cpu, &watch->hotplug.cpus)
		if (cpu->arrived)
			watch->arrived(watch, cpu);
}

static void uevent_came(struct watch *uevents)
{
	cpu_watch_check(container_of(uevents, struct cpu_watch, uevents));
}

static void check_due(struct timer *soon, u64 periods)
{
	timer_start(soon, 0);
	cpu_watch_check(container_of(soon, struct cpu_watch, soon));
}

void cpu_watch_check_soon(struct cpu_watch *watch)
{
	timer_start(&watch->soon, 1);
}

int cpu_watch_open(struct cpu_watch *watch, struct loop *loop, const struct perf_cpu_map *wanted,
		   void (*arrived)(struct cpu_watch *, const struct hotplug_cpu *),
		   struct error *err)
{
	watch->arrived = arrived;
	hotplug_open(&watch->hotplug, wanted);
	watch_add(&watch->uevents, loop, watch->hotplug.uevents, EPOLLIN, uevent_came);
	return timer_open(&watch->soon, loop, check_due, err);
}

void cpu_watch_close(struct cpu_watch *watch)
{
	if (!watch->arrived)
		return;
	timer_close(&watch->soon);
	watch_remove(&watch->uevents);
	hotplug_close(&watch->hotplug);
}
