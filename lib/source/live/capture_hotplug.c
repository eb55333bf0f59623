// SPDX-License-Identifier: GPL-2.0-only
/* Watches a CPU that comes online where it can, and says what was missed. */
#include "source/live/capture_private.h"

#include <kscope/counters.h>
#include "event/event.h"
#include "target/cpus.h"

/* Profilers with other timers, and hardware counters, keep state for the CPUs of the start only. */
static bool serves_any_cpu(const struct event *event)
{
	const struct sampling *sampling = &event->sampling;

	if (event->cpus)
		return false;
	if (!event_only_counts(event))
		return !sampling->counters && !sampling->switches && !sampling->steady;
	vec_for_each(counter, &sampling->counters->all)
		if (counter->cpus)
			return false;
	return true;
}

static bool can_cover(const struct capture *capture, const struct hotplug_cpu *cpu)
{
	if (capture->coverage != COVER_CPUS || !capture->started || capture->stopped || !cpu->life)
		return false;
	/* Its programs know only the descriptors of the start. */
	if (capture->relay)
		return false;
	vec_for_each(event, capture->request.events)
		if (!cpu->was_online && !serves_any_cpu(*event))
			return false;
	return true;
}

static int add_channels(struct capture *capture, struct subject subject, size_t first, size_t end,
			int cpu, struct error *err)
{
	__cleanup(perf_cpu_map__putp) struct perf_cpu_map *single = cpus_single(cpu);
	int r = 0;

	subject.cpus = single;
	for (size_t i = first; r == 0 && i < end; i++) {
		const struct event *event = capture->channels.at[i].event;

		if (event && event->cpus && !cpus_have(event->cpus, cpu))
			continue;
		r = capture_add_subject(capture, &subject, i, i + 1, err);
		if (r == 0)
			(*vec_last(&capture->evlists))->late = true;
	}
	return r;
}

/* Those opened when the CPU last came online. The initial ones share evlists with other CPUs. */
static void drop_late_descriptors(struct capture *capture, int cpu)
{
	for (size_t i = capture->evlists.len; i--;) {
		struct evlist *evlist = capture->evlists.at[i];

		if (evlist->late &&
		    (!evlist->descriptors.len || evlist->descriptors.at[0].cpu == cpu))
			capture_unfollow(capture, evlist);
	}
}

static int connect_again(struct capture *capture, int cpu, struct capture_ring **ring,
			 struct error *err)
{
	context_drain(capture->context);
	return capture_ring_for(capture, cpu, ring, err) ?:
							   capture_connect_taker(capture, *ring, err);
}

static int cover(struct capture *capture, int cpu, struct error *err)
{
	const struct target *target = &capture->context->target;
	size_t end = capture->channels.len;
	struct capture_ring *ring;
	int r;

	r = connect_again(capture, cpu, &ring, err);
	drop_late_descriptors(capture, cpu);
	if (r < 0)
		return r;
	if (!capture->request.counting)
		r = add_channels(capture, (struct subject){}, 0, 1, cpu, err);
	if (r == 0 && target->kind != TARGET_CGROUPS)
		r = add_channels(capture, (struct subject){}, 1, end, cpu, err);
	vec_for_each(cgroup, &target->cgroups)
		r = r	  ?:
			    add_channels(capture, (struct subject){ .cgroup = cgroup }, 1, end, cpu,
					 err);
	capture_announce_loss(ring, event_clock_now(&capture->context->clock));
	return r;
}

/* An event on a whole CPU dies when that goes offline. A thread's own events outlast it. */
void capture_cpu_arrived(struct cpu_watch *watch, const struct hotplug_cpu *cpu)
{
	struct capture *capture = container_of(watch, struct capture, cpu_watch);
	bool whole_cpus = capture->coverage == COVER_CPUS || capture->coverage == COVER_FILTERED ||
			  capture->channels.len > capture->nr_by_thread;
	__autoerror struct error err = {};
	struct capture_ring *ring;
	bool covered;

	/* The event that stacks are sent to is on the whole CPU. */
	if (!whole_cpus && cpu->was_online &&
	    (!capture->announces || !cpu->life ||
	     connect_again(capture, cpu->cpu, &ring, &err) == 0))
		return;
	covered = can_cover(capture, cpu) && cover(capture, cpu->cpu, &err) == 0;
	context_gap(capture->context, "CPU %d came online during the run, and %s", cpu->cpu,
		    covered ? "its first moments were missed" :
		    capture->stopped || !cpu->life ?
			      "was not watched" :
			      "is not watched from then on; start kscope again");
}
