/* SPDX-License-Identifier: GPL-2.0-only */
/* Lists of CPUs, as libperf maps. */
#pragma once

#include <kscope/base.h>

struct perf_cpu_map;

struct perf_cpu_map *cpus_online(void);
/* The length of an array that any CPU, online or not, can index. */
int cpus_possible_end(void);
struct perf_cpu_map *cpus_single(int cpu);
/* A line such as "0-3,8". */
void write_cpus(struct writer *out, const struct perf_cpu_map *cpus);
