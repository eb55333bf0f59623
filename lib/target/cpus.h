/* SPDX-License-Identifier: GPL-2.0-only */
/* Lists of CPUs, as libperf maps. */
#pragma once

#include <perf/cpumap.h>

#include "base/error.h"
#include "base/writer.h"

DEFINE_CLEANUP(struct perf_cpu_map *, perf_cpu_map__put)

struct perf_cpu_map *cpus_online(void);
/* The length of an array that any CPU, online or not, can index. */
int cpus_possible_end(void);
struct perf_cpu_map *cpus_single(int cpu);

/* "0-3,8". The CPUs need not exist. */
int cpus_parse(const char *text, struct perf_cpu_map **cpus, struct error *err);

/* A line such as "0-3,8". */
void write_cpus(struct writer *out, const struct perf_cpu_map *cpus);

/* A new map, or NULL if they share no CPU. */
struct perf_cpu_map *cpus_intersect(const struct perf_cpu_map *a, const struct perf_cpu_map *b);

/* The length of an array that these CPUs index. */
static inline int cpus_end(const struct perf_cpu_map *cpus)
{
	return perf_cpu_map__cpu(cpus, perf_cpu_map__nr(cpus) - 1).cpu + 1;
}

static inline bool cpus_have(const struct perf_cpu_map *cpus, int cpu)
{
	return perf_cpu_map__has(cpus, (struct perf_cpu){ cpu });
}
