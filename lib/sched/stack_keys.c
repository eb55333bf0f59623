// SPDX-License-Identifier: GPL-2.0-only
#include "sched/stack_keys.h"

void stack_keys_init(struct stack_keys *keys)
{
	hash_init(&keys->young, sizeof(u64), sizeof(stack_id));
	hash_init(&keys->old, sizeof(u64), sizeof(stack_id));
}

void stack_keys_free(struct stack_keys *keys)
{
	hash_free(&keys->young);
	hash_free(&keys->old);
}

void stack_keys_add(struct stack_keys *keys, u64 key, stack_id stack)
{
	*(stack_id *)hash_insert(&keys->young, &key) = stack;
}

stack_id stack_keys_find(const struct stack_keys *keys, u64 key)
{
	const stack_id *stack;

	if (!key)
		return NO_STACK;
	stack = hash_find(&keys->young, &key) ?: hash_find(&keys->old, &key);
	return stack ? *stack : NO_STACK;
}

void stack_keys_age(struct stack_keys *keys)
{
	struct hash emptied = keys->old;

	hash_clear(&emptied);
	keys->old = keys->young;
	keys->young = emptied;
}

void stack_keys_keep(struct stack_keys *keys, u64 key)
{
	stack_id stack = stack_keys_find(keys, key);

	if (stack)
		stack_keys_add(keys, key, stack);
}

void stack_keys_hold(const struct stack_keys *keys, struct stacks *stacks)
{
	const stack_id *stack;

	hash_for_each(stack, &keys->young)
		stacks_hold(stacks, *stack);
	hash_for_each(stack, &keys->old)
		stacks_hold(stacks, *stack);
}
