/* SPDX-License-Identifier: GPL-2.0-only */
/* Calls back for each CPU that comes online. Its perf events died when it went offline. */
#pragma once

#include "base/loop.h"
#include "target/hotplug.h"

/* Embed it. Starts as zeroes. */
struct cpu_watch {
	struct hotplug hotplug;
	struct watch uevents;
	struct timer soon;
	/* The CPU may have gone again. */
	void (*arrived)(struct cpu_watch *watch, const struct hotplug_cpu *cpu);
};

/* @wanted is NULL for every CPU. */
int cpu_watch_open(struct cpu_watch *watch, struct loop *loop, const struct perf_cpu_map *wanted,
		   void (*arrived)(struct cpu_watch *, const struct hotplug_cpu *),
		   struct error *err);
/* Looks now. */
void cpu_watch_check(struct cpu_watch *watch);
/* Checks at the loop's next step: a resume brings CPUs back without a uevent. */
void cpu_watch_check_soon(struct cpu_watch *watch);
void cpu_watch_close(struct cpu_watch *watch);
