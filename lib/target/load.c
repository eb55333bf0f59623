// SPDX-License-Identifier: GPL-2.0-only
#include "target/load.h"

#include <ctype.h>

#define LINE_BYTES 512

static FILE *open_under(const char *root, const char *path)
{
	__autofree char *whole = xasprintf("%s%s", root, path);

	return fopen(whole, "re");
}

static void read_cpu_times(struct load *load, const char *root)
{
	__cleanup(fclosep) FILE *file = open_under(root, "/proc/stat");
	u64 tick_ns = NSEC_PER_SEC / sysconf(_SC_CLK_TCK);
	char line[LINE_BYTES], *at;

	while (file && fgets(line, sizeof(line), file) && skip_prefix(line, "cpu")) {
		struct cpu_times times;

		if (!isdigit((u8)line[strlen("cpu")]))
			continue;
		times.cpu = strtoul(line + strlen("cpu"), &at, 10);
		for (size_t state = 0; state < NR_CPU_STATES; state++)
			times.spent_ns[state] = strtoull(at, &at, 10) * tick_ns;
		vec_push(&load->cpus, times);
	}
}

static void read_frequencies(struct load *load, const char *root)
{
	vec_for_each(times, &load->cpus) {
		__autofree char *directory =
			xasprintf("%s/sys/devices/system/cpu/cpu%u/cpufreq", root, times->cpu);
		s64 khz = file_read_number(directory, "scaling_cur_freq");

		if (khz < 0)
			continue;
		while (load->khz.len < times->cpu)
			vec_push(&load->khz, 0);
		vec_push(&load->khz, khz);
	}
}

static void read_memory(struct load *load, const char *root)
{
	__cleanup(fclosep) FILE *file = open_under(root, "/proc/meminfo");
	const struct {
		const char *key;
		u64 *value_kb;
	} wanted[] = {
		{ "MemTotal:", &load->memory_kb },
		{ "MemFree:", &load->memory_free_kb },
		{ "SwapTotal:", &load->swap_kb },
		{ "SwapFree:", &load->swap_free_kb },
	};
	char line[LINE_BYTES];

	while (file && fgets(line, sizeof(line), file))
		for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
			if (skip_prefix(line, wanted[i].key))
				*wanted[i].value_kb =
					strtoull(line + strlen(wanted[i].key), NULL, 10);
}

void load_read(struct load *load, const char *root)
{
	load->cpus.len = load->khz.len = 0;
	read_cpu_times(load, root);
	read_frequencies(load, root);
	read_memory(load, root);
}

/* The answer is four u64 of memory, and then these. */
struct cpu_answer {
	u32 cpu, khz;
	u64 spent_ns[NR_CPU_STATES];
};

static bool write_load(void *arg, u64 id, struct writer *answer)
{
	struct load *load = arg;

	load_read(load, "");
	writer_bytes(
		answer,
		(u64[]){ load->memory_kb, load->memory_free_kb, load->swap_kb, load->swap_free_kb },
		4 * sizeof(u64));
	vec_for_each(times, &load->cpus) {
		struct cpu_answer cpu = { times->cpu, times->cpu < load->khz.len ?
							      load->khz.at[times->cpu] :
							      0 };

		memcpy(cpu.spent_ns, times->spent_ns, sizeof(cpu.spent_ns));
		writer_bytes(answer, &cpu, sizeof(cpu));
	}
	return true;
}

bool load_ask(struct load *load, struct facts *facts)
{
	static const struct fact fact = { "load", .bytes = write_load };
	size_t len;
	const u64 *words = (const u64 *)facts_bytes(facts, &fact, load, 0, &len);
	const struct cpu_answer *cpus;

	if (!words || len < 4 * sizeof(u64))
		return false;
	load->memory_kb = words[0];
	load->memory_free_kb = words[1];
	load->swap_kb = words[2];
	load->swap_free_kb = words[3];
	load->cpus.len = load->khz.len = 0;
	cpus = (const struct cpu_answer *)(words + 4);
	for (size_t i = 0; i < (len - 4 * sizeof(u64)) / sizeof(*cpus) && cpus[i].cpu <= UINT16_MAX;
	     i++) {
		vec_push(&load->cpus, { cpus[i].cpu });
		memcpy(vec_last(&load->cpus)->spent_ns, cpus[i].spent_ns, sizeof(cpus[i].spent_ns));
		while (cpus[i].khz && load->khz.len <= cpus[i].cpu)
			vec_push(&load->khz, load->khz.len == cpus[i].cpu ? cpus[i].khz : 0);
	}
	return true;
}

void load_free(struct load *load)
{
	vec_free(&load->cpus);
	vec_free(&load->khz);
}
