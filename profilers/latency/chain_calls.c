// SPDX-License-Identifier: GPL-2.0-only
/*
 * Pairs a uretprobe with the entry of its own call. In one thread, the last entry may be another
 * coroutine's, or that of a call which an exception has ended.
 */
#include <kscope/probes.h>

#include "chain.h"

/* Goroutines of different processes have the same addresses, all below this. */
#define GOROUTINE_KEY "_goroutine + ((long)_pid << 41)"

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
