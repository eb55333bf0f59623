// SPDX-License-Identifier: GPL-2.0-only
#include "runtime/python/script.h"

#include "base/hash.h"

/* Grows down, so that the innermost frame comes first. Calls beyond its room are only counted. */
struct script_stack {
	u32 depth;
	u32 frames[SCRIPT_MAX_FRAMES];
};

struct script_stacks {
	struct hash by_tid;
};

struct script_stacks *script_stacks_new(void)
{
	struct script_stacks *scripts = NEW(struct script_stacks);

	hash_init(&scripts->by_tid, sizeof(pid_t), sizeof(struct script_stack));
	return scripts;
}

void script_stacks_free(struct script_stacks *scripts)
{
	hash_free(&scripts->by_tid);
	free(scripts);
}

void script_stacks_call(struct script_stacks *scripts, pid_t tid, u32 frame)
{
	struct script_stack *stack = hash_insert(&scripts->by_tid, &tid);

	if (++stack->depth <= SCRIPT_MAX_FRAMES)
		stack->frames[SCRIPT_MAX_FRAMES - stack->depth] = frame;
}

void script_stacks_return(struct script_stacks *scripts, pid_t tid)
{
	struct script_stack *stack = hash_find(&scripts->by_tid, &tid);

	if (stack && stack->depth)
		stack->depth--;
}

void script_stacks_copy(struct script_stacks *scripts, pid_t from_tid, pid_t tid)
{
	const struct script_stack *from = hash_find(&scripts->by_tid, &from_tid);
	struct script_stack copy;

	if (!from)
		return;
	copy = *from;
	*(struct script_stack *)hash_insert(&scripts->by_tid, &tid) = copy;
}

void script_stacks_forget(struct script_stacks *scripts, pid_t tid)
{
	hash_remove(&scripts->by_tid, &tid);
}

void script_stacks_forget_all(struct script_stacks *scripts)
{
	hash_clear(&scripts->by_tid);
}

void script_stacks_hold(struct script_stacks *scripts, struct stacks *stacks)
{
	struct script_stack *stack;

	hash_for_each(stack, &scripts->by_tid)
		for (u32 depth = MIN(stack->depth, SCRIPT_MAX_FRAMES); depth; depth--)
			stacks_hold_frame(stacks, &stack->frames[SCRIPT_MAX_FRAMES - depth]);
}

void script_stacks_fill(struct script_stacks *scripts, pid_t tid, struct raw_stack *raw)
{
	const struct script_stack *stack = hash_find(&scripts->by_tid, &tid);

	if (!stack)
		return;
	for (u32 depth = MIN(stack->depth, SCRIPT_MAX_FRAMES); depth; depth--)
		raw_stack_add(raw, (struct raw_frame){ stack->frames[SCRIPT_MAX_FRAMES - depth],
						       RAW_PYTHON });
	if (stack->depth > SCRIPT_MAX_FRAMES && !raw->cut)
		raw->cut = CUT_SCRIPT;
}
