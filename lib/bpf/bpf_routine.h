/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Copies a compiled routine (bpf/routine.h) into generated code.
 *
 * It is inlined, not called. A call would add the routine's frame to the deepest that any expression
 * needs, out of 512 bytes; and early Linux 6.1 prunes far fewer states in a program with calls.
 */
#pragma once

#include "expr/bpf_code.h"

struct bpf_object;

/*
 * The arguments are in r1 to r5, and the result in r0. Of r6 to r9, only those in the mask @live
 * survive, and each of those must have been set. @object is open, and need not be loaded.
 */
void bpf_routine_emit(struct bpf_code *code, const struct bpf_object *object, const char *name,
		      const void *constants, unsigned int live);
/* After bpf_code_finish(): appends the callbacks that the routines name, each as a function. */
int bpf_routine_link(struct bpf_code *code, const struct bpf_object *object, const void *constants,
		     struct error *err);
