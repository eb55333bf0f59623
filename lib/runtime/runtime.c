// SPDX-License-Identifier: GPL-2.0-only
#include "runtime/runtime.h"

#include "runtime/java/jvm.h"
#include "runtime/jit/jit.h"
#include "runtime/python/python.h"
#include "stack/space.h"

static const struct runtime_ops *const all_runtimes[] = {
	&jit_runtime,
	&jvm_runtime,
	&python_runtime,
};

void runtimes_map(struct space *space, const struct mapping *mapping)
{
	for (size_t i = 0; i < ARRAY_SIZE(all_runtimes); i++)
		if (all_runtimes[i]->map)
			all_runtimes[i]->map(space, mapping);
}

void runtimes_fork(struct space *child, const struct space *parent, pid_t parent_tid, pid_t tid)
{
	vec_for_each(runtime, &parent->runtimes) {
		void *state = space_attach(child, runtime->ops);

		if (runtime->ops->fork)
			runtime->ops->fork(state, runtime->state, parent_tid, tid);
	}
}

void runtimes_exit(struct space *space, pid_t tid)
{
	vec_for_each(runtime, &space->runtimes)
		if (runtime->ops->exit)
			runtime->ops->exit(runtime->state, tid);
}

void runtimes_detach(struct space *space)
{
	vec_for_each(runtime, &space->runtimes)
		if (runtime->ops->detach)
			runtime->ops->detach(runtime->state);
	vec_for_each(runtime, &space->runtimes)
		free(runtime->state);
	vec_free(&space->runtimes);
}

void runtimes_lose(struct space *space)
{
	vec_for_each(runtime, &space->runtimes)
		if (runtime->ops->lose)
			runtime->ops->lose(runtime->state);
}

bool runtimes_refresh(struct space *space, u64 time_ns)
{
	bool changed = false;

	vec_for_each(runtime, &space->runtimes)
		if (runtime->ops->refresh)
			changed |= runtime->ops->refresh(runtime->state, space, time_ns);
	return changed;
}

struct generated_code runtimes_describe_code(struct space *space, u64 pc)
{
	struct generated_code code = {};

	vec_for_each(runtime, &space->runtimes)
		if (runtime->ops->describe_code)
			runtime->ops->describe_code(runtime->state, space, pc, &code);
	return code;
}

void runtimes_add_frames(struct space *space, pid_t tid, struct raw_stack *raw)
{
	vec_for_each(runtime, &space->runtimes)
		if (runtime->ops->add_frames)
			runtime->ops->add_frames(runtime->state, tid, raw);
}

void runtimes_hold_frames(struct space *space, struct stacks *stacks)
{
	vec_for_each(runtime, &space->runtimes)
		if (runtime->ops->hold_frames)
			runtime->ops->hold_frames(runtime->state, stacks);
}
