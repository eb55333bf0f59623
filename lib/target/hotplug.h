/* SPDX-License-Identifier: GPL-2.0-only */
/* Notices the CPUs that come online, whether for the first time or again, and however briefly. */
#pragma once

#include <kscope/target.h>

struct hotplug_cpu {
	int cpu;
	ino_t life; /* differs each time that it comes online; 0 while it is offline */
	bool was_online;
	bool arrived; /* between the last two calls of hotplug_update() */
};

struct hotplug {
	VEC(struct hotplug_cpu) cpus;
	int uevents;
};

/* Notes the state of every possible CPU that is among @wanted, or of all for NULL. */
void hotplug_open(struct hotplug *hotplug, const struct perf_cpu_map *wanted);
void hotplug_update(struct hotplug *hotplug);
void hotplug_close(struct hotplug *hotplug);
