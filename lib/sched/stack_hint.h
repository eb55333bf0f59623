/* SPDX-License-Identifier: GPL-2.0-only */
/* What the functions in a stack say of a wait. */
#pragma once

#include <kscope/stack.h>

/* All zeroes if they say nothing. */
struct stack_hint {
	u8 futex;	  /* its object */
	bool polls_again; /* restart_syscall() continues a poll */
};

struct stack_hint stack_hint_read(const frame_vec *frames);
