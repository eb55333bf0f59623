/* SPDX-License-Identifier: GPL-2.0-only */
/* A stack as a walk finds it: typed frames in any order, and the reason that the walk ended. */
#pragma once

#include <kscope/stack.h>

#define STACK_MAX_FRAMES 4096

enum raw_type {
	RAW_KERNEL, /* an address */
	RAW_NATIVE, /* an address in the stack's space */
	/* The rest are a runtime's own frames, as ids from stacks_script_frame(). */
	RAW_PYTHON,
};

struct raw_frame {
	u64 value;
	enum raw_type type;
	bool caller; /* it is a return address, so the call lies just before it */
};

struct raw_stack {
	struct space *space; /* may be NULL */
	enum cut_cause cut;  /* CUT_NONE if the walk was not cut short */
	size_t len;
	struct raw_frame frames[STACK_MAX_FRAMES]; /* innermost first */
};

/* Unlike an initialiser, this does not clear 64 KB. */
static inline void raw_stack_init(struct raw_stack *raw, struct space *space)
{
	raw->space = space;
	raw->cut = CUT_NONE;
	raw->len = 0;
}

static inline void raw_stack_add(struct raw_stack *raw, struct raw_frame frame)
{
	if (likely(raw->len < STACK_MAX_FRAMES))
		raw->frames[raw->len++] = frame;
	else
		raw->cut = CUT_FRAMES;
}

/* Adds an instruction's address, and then the return addresses that follow it. */
static inline void raw_stack_add_calls(struct raw_stack *raw, enum raw_type type,
				       const u64 *addresses, size_t count)
{
	struct raw_frame *frames = raw->frames + raw->len;

	if (unlikely(count > STACK_MAX_FRAMES - raw->len)) {
		count = STACK_MAX_FRAMES - raw->len;
		raw->cut = CUT_FRAMES;
	}
	raw->len += count;
	for (size_t i = 0; i < count; i++)
		frames[i] = (struct raw_frame){ addresses[i], type, i > 0 };
}
