// SPDX-License-Identifier: GPL-2.0-only
/* V8 reuses addresses, so its map is read as samples come, and not only when they are named. */
#include "runtime/jit/jit.h"

#include "runtime/jit/jit_map.h"
#include "stack/space.h"
#include "symbol/module_private.h"

#define READ_PERIOD_NS NSEC_PER_MSEC

struct jit {
	u64 read_ns, nr_reads;
};

static void jit_attach(struct space *space, const struct mapping *mapping)
{
	if (mapping->module->jit_map)
		space_attach(space, &jit_runtime);
}

static struct jit_map *current_map(const struct space *space)
{
	struct jit_map *map = space->generated ? space->generated->jit_map : NULL;

	return map && jit_map_is_current(map) ? map : NULL;
}

static bool jit_refresh(void *state, struct space *space, u64 time_ns)
{
	struct jit *jit = state;
	u64 before = jit->nr_reads;

	if (time_ns - jit->read_ns < READ_PERIOD_NS || !current_map(space))
		return false;
	jit->read_ns = time_ns;
	jit->nr_reads = jit_map_refresh(current_map(space));
	return jit->nr_reads != before;
}

/* Only V8 keeps its map current. */
static void jit_describe_code(void *state, struct space *space, u64 pc, struct generated_code *code)
{
	code->has_frame_at_calls |= current_map(space) != NULL;
}

const struct runtime_ops jit_runtime = {
	.state_size = sizeof(struct jit),
	.map = jit_attach,
	.refresh = jit_refresh,
	.describe_code = jit_describe_code,
};
