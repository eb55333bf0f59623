// SPDX-License-Identifier: GPL-2.0-only
/* A runtime's perf-PID.map, read as it grows, and the names that come out of it. */
#include "fuzz.h"

#include "runtime/jit/jit_map.h"

static void look_up_each_line(struct jit_map *map, char *text)
{
	while (text) {
		u64 address = strtoull(strsep(&text, "\n"), NULL, 16);
		struct symbol symbol;

		if (jit_map_find(map, address, &symbol)) {
			assert(symbol.start <= address);
			free(symbol_label(&symbol));
		}
	}
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	__autofree char *text = xstrndup((const char *)data, size);
	struct jit_map *map;
	struct roots roots;
	FILE *file;

	roots_init(&roots);
	map = jit_map_new(&roots, getpid(), 0);
	file = fopen(jit_map_path(map), "we");
	assert(file);
	for (size_t done = 0, step = size / 2 + 1; done < size; done += step) {
		fwrite(data + done, 1, MIN(step, size - done), file);
		fflush(file);
		jit_map_refresh(map);
	}
	look_up_each_line(map, text);
	fclose(file);
	unlink(jit_map_path(map));
	jit_map_free(map);
	roots_free(&roots);
	return 0;
}
