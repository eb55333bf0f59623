// SPDX-License-Identifier: GPL-2.0-only
#include "symbol/mapped_code.h"

#include <inttypes.h>

#include "stack/space.h"
#include "target/proc.h"

#define DELETED " (deleted)"

void path_trim_deleted(char *path)
{
	size_t len = strlen(path);

	if (len > strlen(DELETED) && streq(path + len - strlen(DELETED), DELETED))
		path[len - strlen(DELETED)] = '\0';
}

int mapped_code_list(pid_t pid, mapped_code_vec *list, struct error *err)
{
	__autofree char *line = NULL;
	__cleanup(fclosep) FILE *maps = proc_fopen(pid, "maps");
	size_t size = 0;

	if (!maps)
		return error_system(err, -errno, "cannot read /proc/%d/maps: %m%s", pid,
				    errno == EACCES && geteuid() ? "; run kscope with sudo" : "");
	while (getline(&line, &size, maps) > 0) {
		struct mmap_event event = {};
		struct mapped_code code;

		if (!parse_code_mapping(line, &event) || event.path[0] != '/')
			continue;
		code = (struct mapped_code){ event.start, xstrdup(event.path) };
		path_trim_deleted(code.path);
		snprintf(code.link, sizeof(code.link), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64,
			 pid, event.start, event.start + event.size);
		vec_push(list, code);
	}
	return 0;
}

void mapped_code_free(mapped_code_vec *list)
{
	vec_for_each(code, list)
		free(code->path);
	vec_free(list);
}
