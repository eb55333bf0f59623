// SPDX-License-Identifier: GPL-2.0-only
/* Lines of /proc/PID/maps, laid over one another in an address space. */
#include "fuzz.h"

#include "stack/space.h"

#define NO_PID 0

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	__autofree char *text = xstrndup((const char *)data, size);
	struct spaces *spaces = spaces_new(NULL);
	u64 end = 0;

	for (char *rest = text; rest;) {
		struct mmap_event event = { .pid = NO_PID };

		if (!parse_code_mapping(strsep(&rest, "\n"), &event))
			continue;
		/* No file that the input names is opened. */
		event.path = event.path[0] == '/' ? "/nonexistent/library.so" : event.path;
		spaces_mmap(spaces, &event);
	}
	vec_for_each(mapping, &spaces_find(spaces, NO_PID)->mappings) {
		assert(mapping->start >= end && mapping->end > mapping->start);
		end = mapping->end;
	}
	spaces_free(spaces);
	return 0;
}
