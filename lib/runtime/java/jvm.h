/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Unless it is told otherwise, HotSpot compiles code that leaves the frame pointer as it found it.
 * That still leads up the stack, to the nearest interpreted frame, and past every compiled one.
 */
#pragma once

#include "stack/cuts.h"
#include "stack/spaces.h"

/* All zeroes for a process that has none. */
struct jvm {
	u64 library; /* an address in libjvm.so */
	bool studied, answered, keeps_frame_pointers;
	u64 queue, code_at, code_end_at, call_stub; /* where in the JVM the next are read from */
	unsigned int nr_readings;
	u64 interpreter_start, interpreter_bytes;
	u64 call_stub_return; /* where the outermost Java frame returns to */
};

/* CUT_NONE if the frame pointer leads to the caller of the generated code at @pc. */
enum cut_cause jvm_check_frame(struct space *space, u64 pc);
