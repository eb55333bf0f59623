// SPDX-License-Identifier: GPL-2.0-only
#include "target/hotplug.h"

#include <sys/stat.h>

#include "base/file.h"

#define CPU_DIRECTORY "/sys/devices/system/cpu"

/* The kernel removes this directory with the CPU, and sysfs gives each new one a new number. */
static ino_t current_life(int cpu)
{
	__autofree char *path = xasprintf(CPU_DIRECTORY "/cpu%d/topology", cpu);
	struct stat status;

	return stat(path, &status) == 0 ? status.st_ino : 0;
}

void hotplug_watch(hotplug_vec *cpus, const struct perf_cpu_map *wanted)
{
	__autofree char *list = file_read_line(CPU_DIRECTORY, "possible");
	__cleanup(perf_cpu_map__putp) struct perf_cpu_map *possible = perf_cpu_map__new(list);
	struct perf_cpu cpu;
	int i;

	perf_cpu_map__for_each_cpu(cpu, i, possible) {
		ino_t life = current_life(cpu.cpu);

		if (!wanted || cpus_have(wanted, cpu.cpu))
			vec_push(cpus, { cpu.cpu, life, life != 0 });
	}
}

bool hotplug_arrived(struct hotplug_cpu *cpu)
{
	ino_t before = cpu->life;

	cpu->life = current_life(cpu->cpu);
	return cpu->life && cpu->life != before;
}
