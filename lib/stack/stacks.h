/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Interned stacks. An address is tied to its module as it arrives, while its process is known, and
 * is named once, when a frame is first asked for.
 */
#pragma once

#include "base/vec.h"
#include "stack/raw_stack.h"
#include "stack/spaces.h"

struct stacks;

/* Equal code in any process gives equal ids. */
typedef u32 stack_id;
#define NO_STACK 0

/* UNWIND_CALLER is for a uprobe at a function's entry: the function, and its return address. */
enum user_unwind { UNWIND_NONE, UNWIND_FP, UNWIND_DWARF, UNWIND_CALLER };

struct stack_request {
	bool kernel, script;
	enum user_unwind user;
	u32 copy_bytes; /* for UNWIND_DWARF */
	u32 max_frames; /* 0 for as many as there are */
	bool bursts;	/* copies come back to back, so the rings should be large */
};

/* Whether the address spaces of its processes must be kept up. */
static inline bool stack_needs_spaces(const struct stack_request *request)
{
	return request->user != UNWIND_NONE || request->script;
}

/* Recordings hold these numbers, so add new ones at the end. */
enum frame_kind {
	FRAME_KERNEL,
	FRAME_USER,
	FRAME_SCRIPT,
	FRAME_NOTE, /* no code: "[truncated]" as the outermost frame of a cut stack, and the like */
};

struct frame {
	u32 id; /* small and dense, from 0; a sweep may change it */
	enum frame_kind kind;
	u64 address;		     /* in the first process that had it */
	const struct module *module; /* NULL if nothing was mapped there */
	u64 module_address;	/* the file's own virtual address; for a caller, inside its call */
	struct mapping mapping; /* that held `address` */

	const char *symbol; /* demangled; NULL if unknown */
	u64 symbol_offset;
	const char *file; /* with `inlines`, if there is debug information; else NULL */
	unsigned int line;
	bool inlined;	    /* into the next frame, which has the same address */
	enum cut_cause cut; /* for "[truncated]" */
};

typedef VEC(const struct frame *) frame_vec;

/* With @inlines, frames get source lines, and inlined functions get frames. Free before @spaces. */
struct stacks *stacks_new(struct spaces *spaces, bool inlines);
void stacks_free(struct stacks *stacks);

/* Allocates only for a new stack. Once the table is full, new ones share a stack that says so. */
stack_id stacks_intern(struct stacks *stacks, const struct raw_stack *raw);
/* The stack of one instruction, in the kernel or in @space. */
stack_id stacks_at(struct stacks *stacks, struct space *space, u64 address);
/* A frame that a runtime has named. Its id lasts until the next sweep, unless it is held. */
u32 stacks_script_frame(struct stacks *stacks, const char *function, const char *file,
			unsigned int line);
/* @stack (which may be NO_STACK) with a FRAME_NOTE, such as "[off-cpu]", as its innermost frame. */
stack_id stacks_with_note(struct stacks *stacks, stack_id stack, const char *note);
/* @stack without the frames inside its innermost kernel @function, if it has that. */
stack_id stacks_from(struct stacks *stacks, stack_id stack, const char *function);
/* A stack of some of what stacks_frames() gave. A NULL stands for frames that are left out. */
stack_id stacks_of_frames(struct stacks *stacks, const frame_vec *frames);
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
void stacks_hold(struct stacks *stacks, stack_id stack);
/* For an id from stacks_script_frame(), which the sweep rewrites. */
void stacks_hold_frame(struct stacks *stacks, u32 *frame);
bool stacks_sweep(struct stacks *stacks);

/* Replaces the contents of @frames, innermost first. A frame lives until the next sweep. */
void stacks_frames(struct stacks *stacks, stack_id stack, frame_vec *frames);

/*
 * Lists "PATH: cause; remedy" for each file that left a frame asked for so far without a name.
 * Sets @overflowed to the number of stacks that did not fit in the table.
 */
void stacks_shortcomings(const struct stacks *stacks, string_vec *missing_symbols, u64 *overflowed);
/* For SIGUSR2: lines on the memory that stacks, and each module's symbols, hold. */
struct writer;
void stacks_describe(const struct stacks *stacks, struct writer *out);
