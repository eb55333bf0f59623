/* SPDX-License-Identifier: GPL-2.0-only */
/* From the options that ask for stacks, to what the kernel samples, to an interned stack. */
#pragma once

#include <linux/perf_event.h>

#include <kscope/event.h>

/* "fp", "dwarf", "dwarf,BYTES", or "" for the default method, into a struct user_callchain. */
int callchain_parse_user(const char *text, void *member, struct error *err);
/* As many of @wanted frames as the kernel gives, to perf and to BPF. */
u16 callchain_limit(u16 wanted);
/* Asks the kernel for what event->stack needs. */
void callchain_select(const struct event *event, struct perf_event_attr *attr);

/* For a sample of an event that is `taken`, as soon as it is decoded into @chain. */
void callchain_find_taken(const struct machine *machine, const struct sample *sample,
			  struct sample_chain *chain);
/* Unwinds and interns. Pass the result to stacks_count(). */
stack_id callchain_resolve(struct machine *machine, const struct sample *sample);
