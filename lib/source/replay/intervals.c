// SPDX-License-Identifier: GPL-2.0-only
/* Gives a file's intervals to the devices that have their event, cut to the selected time. */
#include "source/replay/replay_private.h"

#include "sched/interval_event.h"
#include "source/recording/recorder.h"

/* A thread's last run ends after the record of its exit. */
static bool is_member(struct replay *replay, const struct interval *interval)
{
	struct chosen *chosen = &replay->chosen;
	pid_t tid = interval->thread.tid;

	if (!members_find(&chosen->members, tid))
		chosen_meet(replay, interval->thread);
	return members_find(&chosen->members, tid) ||
	       (!hash_find(&chosen->processes, &tid) &&
		members_just_left(&chosen->members, tid, replay->context->clock.held_ns));
}

/* Returns whether it is of the target, or of a thread that the route's device may follow. */
static bool select_for(struct replay *replay, const struct route *route, struct interval *interval)
{
	if ((route->cpus && !cpus_have(route->cpus, interval->cpu)) ||
	    (route->by_cgroup && !chosen_has_cgroup(replay, interval->cgroup)))
		return false;
	if (route->by_member && (interval->depth || !is_member(replay, interval)))
		interval->depth = DEPTH_UNRELATED;
	return interval->depth != DEPTH_UNRELATED ||
	       route->source->request.intervals == INTERVALS_WITH_WAKERS;
}

static void give_hit(struct replay *replay, const struct route *route,
		     const struct interval *interval, bool with_stack)
{
	static const struct sample_chain no_chain;
	const struct sink *sink = &route->source->request.sink;
	struct interval_record record;
	struct sample sample = {
		.event = route->event,
		.replayed = true,
		.stack_known = true,
		.stack = with_stack ? interval->stack : NO_STACK,
		.chain = with_stack ? &no_chain : NULL,
	};

	interval_to_hit(interval,
			comms_get(replay->context->machine->comms, interval->thread.tid, -1),
			&record, &sample);
	sink->sample(sink->arg, &sample, route->by_filter);
}

static void give_pair(struct replay *replay, const struct route *route,
		      const struct interval *interval)
{
	struct interval start = interval_at_start(interval);

	give_hit(replay, route, &start, true);
	if (interval->end != END_STOP)
		give_hit(replay, route, interval, false);
}

static void give_to(struct replay *replay, const struct route *route,
		    const struct interval *interval)
{
	const struct replay_request *request = &route->source->request;

	/* Any other only passes a waker's on to a recording. */
	if (interval->depth && request->intervals != INTERVALS_WITH_WAKERS)
		return;
	if (request->intervals == INTERVALS_AS_HITS && interval->end != END_PENDING)
		give_hit(replay, route, interval, true);
	if (request->intervals == INTERVALS_AS_PAIRS && interval->end != END_PENDING)
		give_pair(replay, route, interval);
	if (request->intervals != INTERVALS_AS_HITS)
		request->sink.interval(request->sink.arg, interval);
}

/* Returns whether any of it is left. */
static bool clip(struct replay *replay, struct interval *interval)
{
	if (interval->cpu >= replay->nr_cpus) {
		replay->strays++;
		return false;
	}
	if (interval->from_ns >= replay->from_ns)
		return true;
	if (interval->to_ns <= replay->from_ns)
		return false;
	interval->from_ns = replay->from_ns;
	interval->new_ns = MAX(interval->new_ns, interval->from_ns);
	interval->throttled_ns = MIN(interval->throttled_ns, interval_length(interval));
	interval->start = START_UNSEEN;
	return true;
}

static void hand_out(struct replay *replay, const struct interval *whole, bool only_record)
{
	struct recorder *recorder = replay->context->recorder;
	struct interval clipped = *whole;

	if (!clip(replay, &clipped))
		return;
	vec_for_each(route, &replay->routes.at[replay->intervals->number]) {
		struct interval interval = clipped;

		if (!select_for(replay, route, &interval))
			continue;
		if (!only_record)
			give_to(replay, route, &interval);
		if (recorder && (only_record || interval.end != END_PENDING))
			recorder_add_interval(TAKE(recorder), &interval);
	}
}

static void give(void *replay, const struct interval *interval)
{
	hand_out(replay, interval, false);
}

static void record_pending(void *replay, const struct interval *interval)
{
	hand_out(replay, interval, true);
}

static void take_interval(void *arg, struct stored_event *stored, const struct interval *interval)
{
	struct replay *replay = arg;

	if (replay->phase == REPLAY_RUNNING)
		give(replay, interval);
}

static void take_settled(void *arg, u64 time_ns)
{
	struct replay *replay = arg;

	if (!replay->context->recorder || replay->phase != REPLAY_RUNNING)
		return;
	reorder_list_new(replay->reorder, time_ns, record_pending, replay);
	recorder_settle_intervals(replay->context->recorder, time_ns);
}

void replay_start_intervals(struct replay *replay, bool (*reach)(void *replay, u64 time_ns))
{
	struct reorder_config config = { .to = replay->input.sink, .reach = reach };

	if (!replay->intervals)
		return;
	vec_for_each(source, &replay->sources)
		config.as_written |= (*source)->request.intervals == INTERVALS_WITH_WAKERS;
	config.as_written &= replay->is_whole;
	config.to.interval = take_interval;
	config.to.settled = take_settled;
	replay->reorder = reorder_new(&config, &replay->input.sink);
}

void replay_flush_intervals(struct replay *replay, enum interval_end end)
{
	if (!replay->reorder || replay->intervals_stopped || replay->context->spoiled)
		return;
	replay->intervals_stopped = end == END_STOP;
	reorder_flush(replay->reorder, replay->context->clock.held_ns, end, give, replay);
}
