/* SPDX-License-Identifier: GPL-2.0-only */
/* Each thread's stack of interpreted functions, kept from their calls and returns. */
#pragma once

#include "stack/stacks.h"

#define SCRIPT_MAX_FRAMES 128

struct script_stacks;

struct script_stacks *script_stacks_new(void);
void script_stacks_free(struct script_stacks *scripts);

/* @frame is from stacks_script_frame(). */
void script_stacks_call(struct script_stacks *scripts, pid_t tid, u32 frame);
/* A return from a call that was not seen is ignored. */
void script_stacks_return(struct script_stacks *scripts, pid_t tid);

/* For a new process, which is inside the same calls as the thread that forked it. */
void script_stacks_copy(struct script_stacks *scripts, pid_t from_tid, pid_t tid);
void script_stacks_forget(struct script_stacks *scripts, pid_t tid);
void script_stacks_forget_all(struct script_stacks *scripts);

/* During a sweep. */
void script_stacks_hold(struct script_stacks *scripts, struct stacks *stacks);

void script_stacks_fill(struct script_stacks *scripts, pid_t tid, struct raw_stack *raw);
