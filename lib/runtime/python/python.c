// SPDX-License-Identifier: GPL-2.0-only
#include "runtime/python/python.h"

#include "stack/space.h"
#include "stack/stacks.h"

/* Outermost first. Calls beyond its room are only counted. */
struct python_stack {
	u32 depth;
	u32 frames[RUNTIME_MAX_FRAMES];
};

static size_t nr_kept(const struct python_stack *stack)
{
	return MIN(stack->depth, RUNTIME_MAX_FRAMES);
}

/* The state is a table of stacks by tid. */
static struct python_stack *stack_of(struct hash *stacks, pid_t tid)
{
	if (!stacks->key_size)
		hash_init(stacks, sizeof(tid), sizeof(struct python_stack));
	return hash_insert(stacks, &tid);
}

void python_call(struct space *space, pid_t tid, u32 frame)
{
	struct python_stack *stack = stack_of(space_attach(space, &python_runtime), tid);

	if (stack->depth < RUNTIME_MAX_FRAMES)
		stack->frames[stack->depth] = frame;
	stack->depth++;
}

void python_return(struct space *space, pid_t tid)
{
	struct python_stack *stack = stack_of(space_attach(space, &python_runtime), tid);

	stack->depth -= stack->depth > 0;
}

/* The child is inside the same calls as the thread that forked it. */
static void python_fork(void *child, const void *parent, pid_t parent_tid, pid_t tid)
{
	const struct python_stack *from = hash_find(parent, &parent_tid);
	struct python_stack *stack = stack_of(child, tid);

	if (from)
		*stack = *from;
}

static void python_exit(void *state, pid_t tid)
{
	struct hash *stacks = state;

	hash_remove(stacks, &tid);
	/* Thousands of spaces may outlive their processes. */
	if (!stacks->len)
		hash_free(stacks);
}

static void python_detach(void *stacks)
{
	hash_free(stacks);
}

static void python_lose(void *stacks)
{
	hash_clear(stacks);
}

/* The probes do not say which native frame runs which function, so these go outside them all. */
static void python_add_frames(void *stacks, pid_t tid, struct raw_stack *raw)
{
	const struct python_stack *stack = hash_find(stacks, &tid);

	if (!stack)
		return;
	for (size_t i = nr_kept(stack); i--;)
		raw_stack_add(raw, (struct raw_frame){ stack->frames[i], RAW_PYTHON });
	if (stack->depth > RUNTIME_MAX_FRAMES && !raw->cut)
		raw->cut = CUT_SCRIPT;
}

static void python_hold_frames(void *state, struct stacks *stacks)
{
	struct python_stack *stack;

	hash_for_each(stack, state)
		for (size_t i = 0; i < nr_kept(stack); i++)
			stacks_hold_frame(stacks, &stack->frames[i]);
}

const struct runtime_ops python_runtime = {
	.state_size = sizeof(struct hash),
	.fork = python_fork,
	.exit = python_exit,
	.detach = python_detach,
	.lose = python_lose,
	.add_frames = python_add_frames,
	.hold_frames = python_hold_frames,
};
