/* SPDX-License-Identifier: GPL-2.0-only */
/* Notices the CPUs that come online, whether for the first time or again. */
#pragma once

#include "base/vec.h"
#include "target/cpus.h"

struct hotplug_cpu {
	int cpu;
	ino_t life; /* differs each time that it comes online; 0 while it is offline */
	bool was_online;
};

typedef VEC(struct hotplug_cpu) hotplug_vec;

/* Notes the state of every possible CPU that is among @wanted, or of all for NULL. */
void hotplug_watch(hotplug_vec *cpus, const struct perf_cpu_map *wanted);
/* Whether it has come online since this was last asked. */
bool hotplug_arrived(struct hotplug_cpu *cpu);
