// SPDX-License-Identifier: GPL-2.0-only
#include "target/cpus.h"

#include <ctype.h>

#include <kscope/machine.h>

/* The largest NR_CPUS that any kernel is built with. */
#define CPUS_MAX 8192

struct perf_cpu_map *cpus_online(void)
{
	return perf_cpu_map__new(NULL);
}

int cpus_possible_end(void)
{
	__autofree char *list = file_read_line("/sys/devices/system/cpu", "possible");
	__cleanup(perf_cpu_map__putp) struct perf_cpu_map *possible =
		list ? perf_cpu_map__new(list) : cpus_online();

	return cpus_end(possible);
}

struct perf_cpu_map *cpus_single(int cpu)
{
	__autofree char *text = xasprintf("%d", cpu);

	return perf_cpu_map__new(text);
}

/* libperf builds a map only from text, and wants each CPU there once. */
static struct perf_cpu_map *cpus_from_set(const bool set[CPUS_MAX])
{
	__cleanup(writer_free) struct writer list = {};

	for (int cpu = 0; cpu < CPUS_MAX; cpu++)
		if (set[cpu])
			writer_printf(&list, "%s%d", list.len ? "," : "", cpu);
	return list.len ? perf_cpu_map__new(writer_text(&list)) : NULL;
}

static bool take_cpu(const char **at, unsigned long *cpu)
{
	char *end;

	*at += strspn(*at, " ");
	if (!isdigit((u8) * *at))
		return false;
	*cpu = strtoul(*at, &end, 10);
	*at = end + strspn(end, " ");
	return true;
}

int cpus_parse(const char *text, struct perf_cpu_map **cpus, struct error *err)
{
	bool set[CPUS_MAX] = {};
	const char *at = text;

	do {
		unsigned long first = 0, last;
		bool valid = take_cpu(&at, &first);

		last = first;
		if (valid && *at == '-') {
			at++;
			valid = take_cpu(&at, &last);
		}
		if (!valid || last < first || (*at && *at != ','))
			return error_usage(err, "'%s' is not a list of CPUs, such as 0-3,8", text);
		if (last >= CPUS_MAX)
			return error_usage(err, "CPU %lu is out of range; the limit is %d", last,
					   CPUS_MAX - 1);
		memset(set + first, true, last - first + 1);
	} while (*at++ && *at);

	*cpus = cpus_from_set(set);
	return 0;
}

struct perf_cpu_map *cpus_intersect(const struct perf_cpu_map *a, const struct perf_cpu_map *b)
{
	bool set[CPUS_MAX] = {};
	struct perf_cpu cpu;
	int i;

	perf_cpu_map__for_each_cpu(cpu, i, a)
		if (cpu.cpu >= 0 && cpu.cpu < CPUS_MAX)
			set[cpu.cpu] = perf_cpu_map__has(b, cpu);
	return cpus_from_set(set);
}

void write_cpus(struct writer *out, const struct perf_cpu_map *cpus)
{
	__autovec pid_vec numbers = {};
	struct perf_cpu cpu;
	int i;

	perf_cpu_map__for_each_cpu(cpu, i, cpus)
		vec_push(&numbers, cpu.cpu);
	write_ranges(out, &numbers);
}
