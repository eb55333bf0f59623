/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The hottest events are served from raw tracepoints, where the kernel builds no record. A table
 * says how each field follows from the tracepoint's arguments.
 */
#pragma once

#include "aggregate/bpf/builder.h"

struct raw_field;

struct raw_hook {
	const char *tracepoint;
	const char *event; /* or, with `by_number`, what its name starts with */
	const struct raw_field *fields;
	/* It serves the events of single system calls, and tells them apart by their number. */
	bool by_number;
};

bool bpf_takes_kernel_stack(const struct event *event);

/* NULL if there is none. @number is set for a hook that is `by_number`. */
const struct raw_hook *bpf_raw_hook(const struct event *event, int *number);

/* -ENOENT if the table lacks the field. */
int bpf_raw_locate(struct bpf_builder *builder, const struct expr_var *var, u32 index,
		   struct bpf_place *place);

/* Leaves the number of the call in r0. A 32-bit call has no event, and goes to `done`. */
int bpf_raw_emit_number(struct bpf_builder *builder);
/* Leaves in r0 whether the call is a 32-bit one. -ENOENT without the kernel's types. */
int bpf_raw_emit_compat(struct bpf_builder *builder);
