// SPDX-License-Identifier: GPL-2.0-only
/* Finds the stored events that stand for a device's, and says where they fall short. */
#include "source/replay/replay_private.h"

#include "source/recording/recorder.h"
#include <inttypes.h>

#include "perf/sampling.h"
#include "sched/interval_event.h"
#include "target/cpus.h"

static bool same_text(const char *a, const char *b)
{
	return streq(a ?: "", b ?: "");
}

static bool has_stack(const struct stored_event *stored)
{
	return stored->stack.kernel || stored->stack.script || stored->stack.user != UNWIND_NONE;
}

/* Its records are read by the format of the stored event that it was made of. */
static bool has_same_records(const struct stored_event *stored, const struct event *event)
{
	const struct stored_event *model = event->stored;

	return stored->format && streq(stored->source, model->source) &&
	       stored->tag == model->tag && streq(stored->format, model->format) &&
	       (event->kind == EVENT_TRACEPOINT || stored->registers == model->registers) &&
	       stored->framing.function >= !!expr_scope_has(&event->scope, "_frame");
}

static bool can_stand_for(const struct stored_event *stored, const struct event *event)
{
	const struct sampling *ours = &event->sampling, *theirs = &stored->sampling;

	if (event->kind != EVENT_SAMPLED)
		return !stored->counted && has_same_records(stored, event);
	if (event->stored)
		return stored == event->stored;
	/* Ticks that were left out would pass for stalls. */
	if (ours->steady &&
	    !(streq(stored->name, event->full_name) && theirs->period == ours->period))
		return false;
	if (theirs->breakpoint.address != ours->breakpoint.address ||
	    theirs->breakpoint.len != ours->breakpoint.len ||
	    theirs->breakpoint.type != ours->breakpoint.type)
		return false;
	if (ours->counter)
		return !theirs->switches && (streq(stored->counter ?: "", ours->counter) ||
					     streq(stored->name, ours->counter));
	return stored->kind == EVENT_SAMPLED && theirs->type == ours->type &&
	       theirs->config == ours->config && theirs->side_band == ours->side_band &&
	       theirs->switches == ours->switches && theirs->memory >= ours->memory &&
	       (theirs->frequency_hz || ours->frequency_hz || ours->period == 1 ||
		theirs->period == ours->period) &&
	       (ours->counters ? streq(stored->name, event->full_name) : true);
}

/* A run may list an event twice, with two filters, and a hit is then stored once for each. */
static int fitness(const struct stored_event *stored, const struct event *event,
		   unsigned int device)
{
	return 64 * streq(stored->source, event->source) +
	       32 * same_text(stored->filter, event->filter_text) + 16 * !stored->filter +
	       8 * (stored->all_tasks >= event->all_tasks &&
		    stored->only_about <= event->only_about) +
	       4 * same_text(stored->cpus, event_attribute(event, ATTR_CPUS)) +
	       2 * (has_stack(stored) >= event_has_stack(event)) +
	       (stored->device == device && stored->index == event->index);
}

static void tell_shortfalls(struct replay *replay, const struct stored_event *stored,
			    const struct event *event)
{
	const char *path = replay->input.stored.path, *name = stored_label(stored);
	bool by_perf = replay->input.ops != &recording_reader;
	struct context *context = replay->context;

	if (stored->filter && !same_text(stored->filter, event->filter_text))
		context_gap(context, "%s has only the hits of %s that passed the filter %s", path,
			    name, stored->filter);
	if (stored->cpus && !same_text(stored->cpus, event_attribute(event, ATTR_CPUS)))
		context_gap(context, "%s has %s only from CPUs %s", path, name, stored->cpus);
	if (replay->input.target.kind == TARGET_TASKS && event->all_tasks && !stored->all_tasks)
		context_gap(context, "%s has %s only where it fired in the target's own threads",
			    path, name);
	if (replay->input.target.kind == TARGET_TASKS && stored->only_about && !event->only_about)
		context_gap(context, "%s has %s only where it is about the target's threads", path,
			    name);
	if (event_has_stack(event) && !has_stack(stored))
		context_gap(context, "%s has no stacks for %s; record with %s", path, name,
			    stored->sampling.switches && by_perf ?
				    "-g -e context-switches/period=1/ as well" :
				    "-g");
	if (event->sampling.period == 1 && stored->sampling.period != 1)
		context_gap(context, "%s has only a sample of %s; record with -c 1", path, name);
	if (event->sampling.address && !stored->sampling.address)
		context_gap(context,
			    "%s lacks the addresses of %s, which show as 0; record with -d", path,
			    name);
	if (by_perf && stored->sampling.exclude_kernel > event->sampling.exclude_kernel)
		context_gap(context, "%s has %s only in user mode", path, name);
}

static int check_replayable(const struct replay *replay, const struct event *event,
			    struct error *err)
{
	if (event->pulled || event->pushed)
		return error_usage(err, "%s cannot be pushed or pulled with --input",
				   event->full_name);
	if (event_only_counts(event))
		return error_usage(err, "%s reads the kernel's counters, which no file holds",
				   event->name);
	return 0;
}

/* The CPUs that the samples have to be narrowed to, or NULL. */
static struct perf_cpu_map *narrow_cpus(const struct replay *replay, const struct event *event,
					bool narrows)
{
	const struct target *target = &replay->context->target;
	struct perf_cpu_map *run = target->kind == TARGET_TASKS && narrows ?
					   replay->chosen.cpus ?: target->cpus :
					   target->cpus;
	/* No sample has the last CPU that there could be and one more. */
	struct perf_cpu_map *cpus = cpus_intersect(event->cpus ?: run, run) ?:
					    cpus_single(cpus_end(replay->input.target.cpus));

	if (perf_cpu_map__nr(cpus) < perf_cpu_map__nr(replay->input.target.cpus) ||
	    !cpus_have(run, cpus_end(cpus) - 1))
		return cpus;
	perf_cpu_map__put(cpus);
	return NULL;
}

/* A recording that is made of this run cannot say so in its target. */
static void save_narrowing(const struct replay *replay)
{
	const struct target_options *given = &replay->options->target;
	struct recorder *recorder = replay->context->recorder;
	__autofree char *cpus =
		xasprintf("the file was cut down to the samples of CPUs %s", given->cpus ?: "");
	__autofree char *cgroups = xasprintf(
		"the file was cut down to the samples of the cgroups %s", given->cgroups ?: "");

	if (given->cpus && replay->context->target.kind == TARGET_TASKS)
		recorder_add_gap(recorder, cpus);
	if (given->cgroups)
		recorder_add_gap(recorder, cgroups);
}

static void note_narrowing(struct replay *replay, bool applied)
{
	struct chosen *chosen = &replay->chosen;

	if (applied && !chosen->applied && replay->context->recorder)
		save_narrowing(replay);
	if (!applied && !chosen->ignored)
		output_warn(replay->context->output,
			    "%s is ignored: a task's events are paired wherever it runs",
			    chosen->cpus ? "-C" : "--cgroups");
	*(applied ? &chosen->applied : &chosen->ignored) = true;
}

static int add_route(struct replay_source *source, struct stored_event *stored, struct event *event,
		     struct error *err)
{
	struct replay *replay = source->replay;
	const struct chosen *chosen = &replay->chosen;
	bool tasks = replay->context->target.kind == TARGET_TASKS;
	bool narrows = !tasks || !source->request.pairs;
	struct route route = {
		.source = source,
		.event = event,
		.by_member = tasks && !event->all_tasks &&
			     (chosen->narrowed || stored->all_tasks ||
			      event->only_about > stored->only_about),
		.by_cgroup = chosen->cgroups && narrows,
		.by_mode = event->sampling.exclude_user > stored->sampling.exclude_user ||
			   event->sampling.exclude_kernel > stored->sampling.exclude_kernel,
		.by_filter = event->filter_text && !same_text(stored->filter, event->filter_text),
	};

	if (route.by_filter && !event->filter)
		return error_usage(
			err, "only a kernel can run the filter of %s; %s was recorded with %s",
			event->full_name, replay->input.stored.path, stored->filter ?: "none");
	if (event->registers && event->registers != stored->registers)
		return error_usage(err, "%s lacks the registers of %s that this run reads",
				   replay->input.stored.path, event->full_name);
	if (event->reads_count && !stored->reads_count) {
		error_set(err, STATUS_USAGE,
			  "%s lacks the counts of %s; record it with this profiler",
			  replay->input.stored.path, event->full_name);
		return -ENOENT;
	}
	if (chosen->cpus || chosen->cgroups)
		note_narrowing(replay, narrows);
	tell_shortfalls(replay, stored, event);
	/* Its user stacks are yet to be unwound, and only one method can do that. */
	if (replay->input.has_mappings && event->stack.user != UNWIND_NONE) {
		event->stack.user = stored->stack.user ?: UNWIND_FP;
		event->stack.copy_bytes = stored->stack.copy_bytes;
	}
	route.cpus = narrow_cpus(replay, event, narrows);
	while (replay->routes.len <= stored->number)
		vec_push(&replay->routes, {});
	vec_push(&replay->routes.at[stored->number], route);
	stored->wanted = true;
	if (streq(stored->name, INTERVAL_EVENT) && replay->input.ops == &recording_reader)
		replay->intervals = stored;
	vec_for_each(device, &source->devices)
		if (*device == stored->device)
			return 0;
	vec_push(&source->devices, stored->device);
	return 0;
}

static int explain_lack(const struct stored *file, const struct event *event, struct error *err)
{
	const char *counter =
		event->kind == EVENT_SAMPLED ? sampling_counter_name(&event->sampling) : NULL;

	if (event->stored && event->stored->counted)
		return error_usage(
			err,
			"%s has only counts of %s, and no hits; kscope --input %s says which profilers it can feed",
			file->path, event->full_name, file->path);
	if (event->sampling.steady)
		return error_usage(err,
				   "%s lacks the timer of %s, with a period of %" PRIu64
				   " ns; give the options that it was recorded with",
				   file->path, event->name, event->sampling.period);
	return stored_lacks(file, counter ?: event->full_name, err);
}

static int add_routes(struct replay_source *source, struct event *event, struct error *err)
{
	const struct stored *file = &source->replay->input.stored;
	unsigned int device = source->request.device;
	struct stored_event *best = NULL;
	int r = check_replayable(source->replay, event, err);

	vec_for_each(stored, &file->events)
		if (can_stand_for(*stored, event) &&
		    (!best || fitness(*stored, event, device) > fitness(best, event, device)))
			best = *stored;
	if (r < 0 || !best)
		return r ?: explain_lack(file, event, err);
	r = add_route(source, best, event, err);
	vec_for_each(other, &file->events)
		if (r == 0 && event->tag && *other != best && can_stand_for(*other, event))
			r = add_route(source, *other, event, err);
	/* On a hybrid processor, each kind of core has an event of its own. */
	vec_for_each(other, &file->events)
		if (r == 0 && event->sampling.counter && best->counter && (*other)->counter &&
		    can_stand_for(*other, event) && !streq((*other)->name, best->name) &&
		    (*other)->device == best->device)
			r = add_route(source, *other, event, err);
	return r;
}

void replay_route_late(struct replay *replay)
{
	const struct stored *file = &replay->input.stored;
	__autoerror struct error err = {};

	for (; replay->nr_routed < file->events.len; replay->nr_routed++) {
		struct stored_event *stored = file->events.at[replay->nr_routed];

		vec_for_each(source, &replay->sources)
			vec_for_each(event, (*source)->request.events)
				if ((*event)->tag && can_stand_for(stored, *event) &&
				    add_route(*source, stored, *event, &err) < 0)
					context_gap(replay->context, "%s", err.text);
	}
}

static struct replay_source *outer(struct source *source)
{
	return container_of(source, struct replay_source, source);
}

static u64 count_lost(struct source *source)
{
	return outer(source)->lost;
}

static void release(struct source *source)
{
	struct replay *replay = outer(source)->replay;

	vec_for_each(routes, &replay->routes) {
		size_t kept = 0;

		vec_for_each(route, routes)
			if (route->source != outer(source))
				routes->at[kept++] = *route;
			else
				perf_cpu_map__put(route->cpus);
		routes->len = kept;
	}
	vec_for_each(each, &replay->sources)
		if (*each == outer(source))
			vec_swap_remove(&replay->sources, each);
	vec_free(&outer(source)->devices);
	free(outer(source));
}

static void collect(struct source *source)
{
	if (outer(source)->request.intervals != INTERVALS_AS_HITS)
		replay_flush_intervals(outer(source)->replay, END_PENDING);
}

static void stop(struct source *source)
{
	if (!outer(source)->request.device)
		replay_flush_intervals(outer(source)->replay, END_STOP);
}

static const struct source_ops ops = {
	.collect = collect, .lost = count_lost, .stop = stop, .free = release
};

int replay_add_source(struct replay *replay, const struct replay_request *request,
		      struct source **result, struct error *err)
{
	struct replay_source *source = NEW(struct replay_source);
	int r = 0;

	*source = (struct replay_source){ { &ops, &replay->chosen.members }, replay, *request };
	vec_push(&replay->sources, source);
	for (size_t i = 0; r == 0 && i < request->events->len; i++)
		r = add_routes(source, request->events->at[i], err);
	if (r < 0)
		release(&source->source);
	else
		*result = &source->source;
	return r;
}
