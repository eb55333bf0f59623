// SPDX-License-Identifier: GPL-2.0-only
#include <kscope/counters.h>

struct cpu_model cpu_model_read(void)
{
	__cleanup(fclosep) FILE *file = fopen("/proc/cpuinfo", "re");
	__autofree char *line = NULL;
	struct cpu_model model = {};
	size_t size = 0;

	/* An empty line ends the first CPU. */
	while (file && getline(&line, &size, file) > 1) {
		const char *value = strchrnul(line, ':');

		value += *value != '\0';
		if (skip_prefix(line, "vendor_id\t"))
			model.is_amd =
				streq(value, " AuthenticAMD\n") || streq(value, " HygonGenuine\n");
		else if (skip_prefix(line, "cpu family\t"))
			model.family = strtoul(value, NULL, 10);
		else if (skip_prefix(line, "model\t"))
			model.number = strtoul(value, NULL, 10);
	}
	return model;
}

unsigned int cpu_model_zen(struct cpu_model model)
{
	if (!model.is_amd || model.family < 0x17 || model.family > 0x1a)
		return 0;
	if (model.family == 0x1a)
		return 5;
	if (model.family < 0x19)
		return 1;
	return model.number < 0x10 || (model.number >= 0x20 && model.number < 0x60) ? 3 : 4;
}
