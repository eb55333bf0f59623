// SPDX-License-Identifier: GPL-2.0-only
/*
 * Pairs a return with the entry of its own call. In one thread, the last entry may be another
 * coroutine's, or that of a call which an exception has ended.
 */
#include <kscope/probes.h>

#include "chain.h"

/* Goroutines of different processes have the same addresses, all below this. */
#define GOROUTINE_KEY "_goroutine + ((long)_pid << 41)"

/* A frame that is further down than this, 8 MB, is on another stack. */
#define MAX_WORDS_APART (1 << 20)

/* A tail call keeps both the frame and the return address. */
bool chain_frame_encloses(u64 outer, u64 inner)
{
	u64 words_apart = ((outer >> 10) - (inner >> 10)) & 0xfffffff;

	return outer == inner || (words_apart && words_apart < MAX_WORDS_APART);
}

bool chain_frame_call(struct event *entry, struct event *exit)
{
	if (!chain_traces(entry) || !chain_traces(exit) || !probes_frame_a_call(entry, exit))
		return false;
	probe_add_frames(entry);
	probe_add_frames(exit);
	return true;
}

void chain_key_goroutines(struct prof_dev *dev)
{
	struct chain *chain = dev->state;

	vec_for_each(event, &dev->events)
		if (chain_traces(*event) && (chain_key(dev, *event) || !probe_is_in_go(*event)))
			return;
	vec_for_each(event, &dev->events)
		if (chain_traces(*event))
			probe_add_frames(*event);
	chain->key = GOROUTINE_KEY;
	chain->by_goroutine = true;
}

static bool is_return_of(const struct event *exit, const struct event *entry)
{
	const char *entered = skip_prefix(entry->name, "sys_enter");
	const char *left = skip_prefix(exit->name, "sys_exit");

	if (entry->kind == EVENT_KPROBE)
		return exit->kind == EVENT_KRETPROBE && streq(entry->name, exit->name);
	if (entry->kind == EVENT_TRACEPOINT)
		return exit->kind == EVENT_TRACEPOINT && entered && left && streq(entered, left);
	return probes_frame_a_call(entry, exit);
}

static bool has_other_half(struct prof_dev *dev, const struct event *event)
{
	vec_for_each(other, &dev->events)
		if (chain_traces(*other) &&
		    (is_return_of(event, *other) || is_return_of(*other, event)))
			return true;
	return false;
}

bool chain_times_calls(struct prof_dev *dev)
{
	vec_for_each(event, &dev->events)
		if (chain_traces(*event) && !has_other_half(dev, *event))
			return false;
	return true;
}
