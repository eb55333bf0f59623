// SPDX-License-Identifier: GPL-2.0-only
#include "bpf/bpf_walk.h"

#include <bpf/bpf.h>

#define BATCH_ENTRIES 256

int bpf_map_walk(const struct bpf_walk *walk)
{
	__autofree u64 *keys = xcalloc(BATCH_ENTRIES, walk->key_size);
	__autofree u64 *values = xcalloc(BATCH_ENTRIES, walk->value_size);
	u32 position = 0;
	int ret;

	do {
		u32 count = BATCH_ENTRIES;

		ret = (walk->empties ? bpf_map_lookup_and_delete_batch : bpf_map_lookup_batch)(
			walk->map, &position, &position, keys, values, &count, NULL);
		if (ret && ret != -ENOENT)
			return ret;
		for (size_t i = 0; walk->visit && i < count; i++)
			walk->visit(walk->arg, keys + i * walk->key_size / sizeof(u64),
				    values + i * walk->value_size / sizeof(u64));
		if (walk->meanwhile.run)
			walk->meanwhile.run(walk->meanwhile.arg);
	} while (!ret);
	return 0;
}
