/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the callers in a copy of a user stack, with or without frame pointers. */
#pragma once

#include <kscope/stack.h>

struct unwinder;

struct unwind_input {
	struct space *space;
	const u64 *registers; /* as perf dumps unwind_register_mask() */
	const void *stack;    /* from the stack pointer up */
	size_t stack_bytes;
	u64 *stack_pointers; /* if set, it gets that of each frame */
};

/* It serves the spaces of one struct spaces, and must be freed before that is. */
struct unwinder *unwinder_new(void);
void unwinder_free(struct unwinder *unwinder);
/* Call it after modules were freed, since its caches are keyed by their addresses. */
void unwinder_forget_modules(struct unwinder *unwinder);

/*
 * Fills @addresses with the instruction pointer and then each return address, and returns how many
 * there are. @whole says whether the walk reached the thread's outermost frame. An address that
 * follows no call (a signal trampoline, the instruction that a signal interrupted) has 1 added, so
 * that any but the first, less 1, lies in the right instruction.
 */
size_t unwind(struct unwinder *unwinder, const struct unwind_input *input, u64 *addresses,
	      size_t max_addresses, bool *whole);

struct unwind_end {
	enum cut_cause cut;
	u64 address; /* the return address that led to no known code, or 0 */
};

/* Why the last walk was not whole. */
struct unwind_end unwinder_last_end(const struct unwinder *unwinder);
