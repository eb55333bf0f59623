/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the callers in a copy of a user stack, with or without frame pointers. */
#pragma once

#include <kscope/stack.h>

struct unwinder;

/* Memory beyond a copy that is in one piece. */
struct unwind_memory {
	bool (*read)(struct unwind_memory *memory, u64 address, u64 *value);
	/* Why it lacks a word of a stack; CUT_NONE if no stack is known to be at @address. */
	enum cut_cause (*explain)(struct unwind_memory *memory, u64 address);
};

/* The place of a register at the start of a walk. Its DWARF number is the place's complement. */
#define UNWIND_REGISTER(number) (~(u64)(number))

static inline bool unwind_is_register(u64 place)
{
	return ~place < 64;
}

#define UNWIND_MAX_TRAIL 12288

/*
 * What a walk read, in order. Another that starts at the same pc, under the same mappings, and finds
 * the same words has the same frames. So has one on another stack, if all places in memory and all
 * values that are `on_stack` are moved by as much as sp is.
 */
struct unwind_trail {
	size_t len; /* above UNWIND_MAX_TRAIL if the rest did not fit */
	struct unwind_word {
		u64 place, value;
		bool on_stack;
	} words[UNWIND_MAX_TRAIL];
};

struct unwind_input {
	struct space *space;
	const u64 *registers; /* as perf dumps unwind_register_mask() */
	const void *stack;    /* from the stack pointer up */
	size_t stack_bytes;
	struct unwind_memory *more; /* may be NULL */
	struct unwind_trail *trail; /* if set, it is filled in */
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

/*
 * unwind() for a process among @spaces, which looks again for code that has moved unannounced.
 * Sets @cut to CUT_NONE for a whole stack.
 */
size_t unwind_process(struct unwinder *unwinder, struct spaces *spaces, pid_t pid,
		      const struct unwind_input *input, u64 *addresses, size_t max_addresses,
		      enum cut_cause *cut);
