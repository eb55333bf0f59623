// SPDX-License-Identifier: GPL-2.0-only
#include <ctype.h>

#include <kscope/machine.h>

char *file_read_line(const char *directory, const char *name)
{
	__autofree char *path = xasprintf("%s/%s", directory, name), *line = NULL;
	__cleanup(fclosep) FILE *file = fopen(path, "re");
	size_t size = 0;

	if (!file || getline(&line, &size, file) < 0)
		return NULL;
	line[strcspn(line, "\n")] = '\0';
	return TAKE(line);
}

s64 file_read_number(const char *directory, const char *name)
{
	__autofree char *line = file_read_line(directory, name);

	if (!line)
		return -ENOENT;
	return isdigit((u8)*line) ? strtoll(line, NULL, 10) : -EINVAL;
}
