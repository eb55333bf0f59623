/* SPDX-License-Identifier: GPL-2.0-only */
/* Stacks as text and JSON. */
#pragma once

#include <kscope/stack.h>

/* A line for each frame, innermost first: "    ADDRESS symbol+0xOFFSET (module)". */
void stack_write_text(struct stacks *stacks, stack_id stack, struct writer *out);
/* ,"stack":[{"address":...},...] */
void stack_write_json(struct stacks *stacks, stack_id stack, struct writer *out);

/* "symbol+0xOFFSET", or "Unknown". */
void frame_write_symbol(const struct frame *frame, struct writer *out);
