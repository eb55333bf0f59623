/* SPDX-License-Identifier: GPL-2.0-only */
/* The stacks that the keys of bpf/waits_stack.h stand for, in two generations. */
#pragma once

#include <kscope/stack.h>

struct stack_keys {
	struct hash young, old;
};

void stack_keys_init(struct stack_keys *keys);
void stack_keys_free(struct stack_keys *keys);

void stack_keys_add(struct stack_keys *keys, u64 key, stack_id stack);
/* NO_STACK for 0, and for a key that is not known. */
stack_id stack_keys_find(const struct stack_keys *keys, u64 key);

/* Forgets the keys that were neither added nor kept since the last call. */
void stack_keys_age(struct stack_keys *keys);
void stack_keys_keep(struct stack_keys *keys, u64 key);
void stack_keys_hold(const struct stack_keys *keys, struct stacks *stacks);
