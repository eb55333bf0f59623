/* SPDX-License-Identifier: GPL-2.0-only */
/* Interns stacks, and frees those that nobody holds. <kscope/stack.h> has their frames. */
#pragma once

#include "stack/cuts.h"
#include "stack/raw_stack.h"

/* Whether the address spaces of its processes must be kept up. */
static inline bool stack_needs_spaces(const struct stack_request *request)
{
	return request->user != UNWIND_NONE || request->script;
}

/* With @inlines, frames get source lines, and inlined functions get frames. Free before @spaces. */
struct stacks *stacks_new(struct spaces *spaces, bool inlines);
void stacks_free(struct stacks *stacks);

/* Allocates only for a new stack. Once the table is full, new ones share a stack that says so. */
stack_id stacks_intern(struct stacks *stacks, const struct raw_stack *raw);
/* A frame that a runtime has named. Its id lasts until the next sweep, unless it is held. */
u32 stacks_script_frame(struct stacks *stacks, const char *function, const char *file,
			unsigned int line);
/* @stack without the frames that lead from a raw tracepoint to a BPF program. It names no user frame. */
stack_id stacks_from_tracepoint(struct stacks *stacks, stack_id stack);
/* The part of @stack that @request asks for. A repeated call costs one look-up. */
stack_id stacks_narrow(struct stacks *stacks, stack_id stack, const struct stack_request *request);

/* Counts @count samples of @stack, which may be NO_STACK, into stacks_cuts(). */
void stacks_count(struct stacks *stacks, stack_id stack, u64 count);
const struct cuts *stacks_cuts(const struct stacks *stacks);

/*
 * A sweep frees the stacks that nobody holds, and their frames. Once stacks_want_sweep(), begin one,
 * have every holder say what it holds, and call stacks_sweep(). That returns whether it freed modules.
 */
bool stacks_want_sweep(const struct stacks *stacks);
void stacks_begin_sweep(struct stacks *stacks);
/* For an id from stacks_script_frame(), which the sweep rewrites. */
void stacks_hold_frame(struct stacks *stacks, u32 *frame);
bool stacks_sweep(struct stacks *stacks);

/*
 * Lists "PATH: cause; remedy" for each file that left a frame asked for so far without a name.
 * Sets @overflowed to the number of stacks that did not fit in the table.
 */
void stacks_shortcomings(const struct stacks *stacks, string_vec *missing_symbols, u64 *overflowed);
/* For SIGUSR2: lines on the memory that stacks, and each module's symbols, hold. */
void stacks_describe(const struct stacks *stacks, struct writer *out);
