/* SPDX-License-Identifier: GPL-2.0-only */
/* From the options that ask for stacks, to what the kernel samples, to an interned stack. */
#pragma once

#include "perf/record.h"

struct user_callchain {
	bool on, off;
	enum user_unwind method; /* UNWIND_NONE for the default */
	u32 bytes;		 /* of stack to copy; 0 for the default */
};

/* As the command line gives them. */
struct callchain_options {
	bool all_events; /* -g */
	bool no_kernel;
	struct user_callchain user;
	bool inlines, python;
};

/* What a profiler prefers, where the options are silent. */
struct callchain_defaults {
	bool all_events;
	bool kernel_only;
	bool on_tasks; /* the target is processes or threads */
};

/* "fp", "dwarf", "dwarf,BYTES", or "" for the default method, into a struct user_callchain. */
int callchain_parse_user(const char *text, void *member, struct error *err);

/* Fills in event->stack from the options and the event's own attributes. */
int callchain_configure(struct event *event, const struct callchain_options *options,
			const struct callchain_defaults *defaults, struct error *err);

/* As many of @wanted frames as the kernel gives, to perf and to BPF. */
u16 callchain_limit(u16 wanted);
/* Asks the kernel for what event->stack needs. */
void callchain_select(const struct event *event, struct perf_event_attr *attr);

/* Unwinds and interns. Pass the result to stacks_count(). */
stack_id callchain_resolve(struct machine *machine, const struct sample *sample);
