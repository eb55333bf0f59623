/* SPDX-License-Identifier: GPL-2.0-only */
/* Each thread's stack of Python functions, kept from the probes on their calls and returns. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime_ops python_runtime;

/* Attaches to the process. @frame is from stacks_script_frame(). */
void python_call(struct space *space, pid_t tid, u32 frame);
/* A return from a call that was not seen is ignored. */
void python_return(struct space *space, pid_t tid);
