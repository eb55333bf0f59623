// SPDX-License-Identifier: GPL-2.0-only
/* Decides which of a task target's channels on whole CPUs the kernel tests for membership. */
#include "source/live/capture_private.h"

#include "bpf/bpf_gate.h"

/* A uprobe fires only where its breakpoints are. */
static bool costs_others(const struct event *event)
{
	return event && !event_is_uprobe(event) && (!event->all_tasks || event->next_task);
}

/*
 * For an event that is on whole CPUs in any case. Without a stack, a gate saves other tasks little.
 * So it is not used if it would lose the flags column, or the hits that fire inside BPF programs.
 */
static enum gate_way way_if_worthwhile(const struct capture *capture, const struct event *event)
{
	enum gate_way way = bpf_gate_way(event);

	if (event_has_stack(event))
		return way;
	return way == GATE_SCHEDULER && !capture->request.shows_hits ? way : GATE_NONE;
}

static void add_switch_channel(struct capture *capture, struct channel of)
{
	struct channel *place;

	vec_push(&capture->channels, {});
	place = &capture->channels.at[capture->nr_by_thread++];
	memmove(place + 1, place, (vec_last(&capture->channels) - place) * sizeof(*place));
	*place = (struct channel){ .event = of.event,
				   .cpus = perf_cpu_map__get(of.cpus),
				   .gate = GATE_SWITCHES };
}

void capture_close_gate(struct capture *capture)
{
	struct channel *last = &capture->channels.at[capture->nr_by_thread - 1];

	bpf_gate_free(TAKE(capture->gate));
	if (last->gate == GATE_SWITCHES) {
		perf_cpu_map__put(last->cpus);
		memmove(last, last + 1, (vec_last(&capture->channels) - last) * sizeof(*last));
		capture->channels.len--;
		capture->nr_by_thread--;
	}
	vec_for_each(channel, &capture->channels)
		channel->gate = GATE_NONE;
}

static int choose_ways(struct capture *capture, bool all, struct error *err)
{
	struct channel switching = {};

	for (size_t i = all ? 0 : capture->nr_by_thread; i < capture->channels.len; i++) {
		struct channel *channel = &capture->channels.at[i];
		const struct event *event = channel->event;

		if (!costs_others(event))
			continue;
		channel->gate = all ? bpf_gate_way(event) : way_if_worthwhile(capture, event);
		if (!channel->gate && i < capture->nr_by_thread)
			return error_system(err, -EOPNOTSUPP, "BPF cannot pass on the hits of %s",
					    event->full_name);
		if (event->sampling.switches)
			switching = *channel;
	}
	if (switching.event)
		add_switch_channel(capture, switching);
	return 0;
}

int capture_open_gate(struct capture *capture, bool all, struct error *err)
{
	struct context *context = capture->context;
	int r = choose_ways(capture, all, err);
	bool any = false;

	vec_for_each(channel, &capture->channels)
		any |= channel->gate;
	if (r == 0 && any)
		r = bpf_gate_open(&context->target, context->machine, capture->channels.at,
				  capture->channels.len, &capture->gate, err);
	if (r < 0)
		capture_close_gate(capture);
	return r;
}

int capture_start_gate(struct capture *capture, struct error *err)
{
	int r = 0;

	if (!capture->gate)
		return 0;
	vec_for_each(evlist, &capture->evlists)
		vec_for_each(descriptor, &(*evlist)->descriptors)
			if (r == 0 && descriptor->channel->gate)
				r = bpf_gate_connect(capture->gate, descriptor, err);
	return r ?: bpf_gate_start(capture->gate, err);
}
