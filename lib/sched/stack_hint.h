/* SPDX-License-Identifier: GPL-2.0-only */
/* What the functions in a stack say of a wait. */
#pragma once

#include "bpf/waits.h"
#include "stack/stacks.h"

/* More of enum waits_object: futexes that only a stack tells apart. */
enum { ON_SEMAPHORE = WAITS_ON_EXIT + 1, ON_GIL, ON_MONITOR };

/* All zeroes if they say nothing. */
struct stack_hint {
	u8 futex;	  /* its object */
	bool polls_again; /* restart_syscall() continues a poll */
};

struct stack_hint stack_hint_read(const frame_vec *frames);

/* The first frame outside the kernel, and from there the first outside the C library. */
size_t frames_first_user(const frame_vec *frames);
size_t frames_first_caller(const frame_vec *frames);
/* Whether one of the @count from @first on has @name as a part of its function's. */
bool frames_have_function(const frame_vec *frames, size_t first, size_t count, const char *name);

bool frame_in_libc(const struct frame *frame);
/* The last part of its module's path, or "". */
const char *frame_file(const struct frame *frame);
