// SPDX-License-Identifier: GPL-2.0-only
#include <kscope/files.h>
#include <kscope/machine.h>

#define UNKNOWN_CACHES ((struct cpu_caches){ -ENOENT, -ENOENT })

/* Neither the index of a level nor the number of levels is the same on every machine or CPU. */
static struct cpu_caches read_caches(const char *root, unsigned int cpu)
{
	struct cpu_caches caches = UNKNOWN_CACHES;

	for (int index = 0;; index++) {
		__autofree char *path = xasprintf("%s/cpu%u/cache/index%d", root, cpu, index);
		__autofree char *type = file_read_line(path, "type");
		s64 first_cpu = file_read_number(path, "shared_cpu_list");
		s64 level = file_read_number(path, "level");

		if (!is_directory(path))
			return caches;
		if (type && streq(type, "Instruction"))
			continue;
		if (level == 2)
			caches.l2 = first_cpu;
		if (level > caches.nr_levels) {
			caches.nr_levels = level;
			caches.last_level = first_cpu;
		}
	}
}

struct cpu_caches caches_of(caches_vec *known, const char *root, unsigned int cpu)
{
	while (known->len <= cpu)
		vec_push(known, UNKNOWN_CACHES);
	if (known->at[cpu].last_level < 0)
		known->at[cpu] = read_caches(root, cpu);
	return known->at[cpu];
}
