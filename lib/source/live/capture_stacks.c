// SPDX-License-Identifier: GPL-2.0-only
/*
 * A program on each event sends the user stack to the ring just before perf writes its sample there.
 * Where that cannot be, perf copies the stack into the sample.
 */
#include "source/live/capture_private.h"

#include <bpf/bpf.h>
#include <inttypes.h>
#include <sys/ioctl.h>
#include <traceevent/event-parse.h>

#include "aggregate/bpf/announcers.h"
#include "bpf/bpf_load.h"
#include "bpf/bpf_output.h"
#include "event/event.h"
#include "perf/closer.h"
#include "perf/libperf.h"
#include "probe/probe_guard.h"
#include "taker/taker.h"

/* The kernel waits for grace periods as it takes each program off, and no other run starts meanwhile. */
#define MAX_URGENT_HOLDERS 8

static void tell_of_copies(struct capture *capture, const struct event *event, const char *reason)
{
	output_notice(capture->context->output, "perf copies user stacks%s%s: %s",
		      event ? " of " : "", event ? event->full_name : "", reason);
}

void capture_open_taker(struct capture *capture)
{
	struct context *context = capture->context;
	__autoerror struct error err = {};
	bool wanted = false;

	vec_for_each(event, capture->request.events)
		wanted |= taker_is_wanted(*event);
	if (capture->request.events->len && capture->request.options->callchain.user.bytes)
		tell_of_copies(capture, NULL, "--user-callchain has a size");
	if (wanted && !capture->request.counting &&
	    announcers_open(&context->target, context->machine, &capture->announcers, &err) < 0)
		tell_of_copies(capture, NULL, err.text);
}

/* All events of a tracepoint share its programs. This holds one, since a thread's may be closed early. */
static int hold(struct capture *capture, const struct event *event, u64 id, int program)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr), .type = PERF_TYPE_TRACEPOINT, .config = id, .disabled = true
	};
	int fd = libperf_open_one(&attr, 0, -1, -1, 0), r;

	if (fd < 0)
		return fd;
	r = ioctl(fd, PERF_EVENT_IOC_SET_BPF, program) < 0 ? -errno : 0;
	vec_push(event_is_users_kprobe(event) ? &capture->users_holders : &capture->holders, fd);
	return r == -EEXIST ? 0 : r;
}

static int load(struct capture *capture, struct channel *channel, struct error *err)
{
	const struct event *event = channel->event;
	const struct sampling *sampling = &event->sampling;
	/* A sampled event fires only where it was opened, and a uprobe only where it was placed. */
	bool is_confined =
		event->kind == EVENT_SAMPLED ||
		(event_is_uprobe(event) && capture->context->target.kind == TARGET_TASKS);
	/* A program has the host's ids, so it cannot know the members. */
	bool is_foreign = capture->context->target.kind == TARGET_TASKS &&
			  !capture->initial_namespace && !channel->filters_tasks;
	enum announced which = channel->gate == GATE_REFUSE ? ANNOUNCE_AND_GATE :
			       is_confined		    ? ANNOUNCE_ALL :
			       is_foreign		    ? ANNOUNCE_WATCHED :
							      ANNOUNCE_TARGET;
	int program, r = 0;

	if (event->kind == EVENT_SAMPLED &&
	    ((sampling->adopt && !sampling->chain_map) || channel->gate > GATE_REFUSE ||
	     (sampling->type == PERF_TYPE_SOFTWARE && sampling->config >= PERF_COUNT_SW_DUMMY)))
		return error_system(err, -EOPNOTSUPP, "another BPF program makes its samples");
	if (sampling->precision)
		return error_system(err, -EOPNOTSUPP, "its registers are older than its interrupt");
	if (event->kind == EVENT_SAMPLED && sampling->type == PERF_TYPE_SOFTWARE &&
	    sampling->config <= PERF_COUNT_SW_TASK_CLOCK && !sampling->chain_map && !channel->gate)
		return announcers_watch_clocks(capture->announcers,
					       capture->ring_options.size_bytes,
					       &channel->clock_mark, err);
	program = announcers_load(capture->announcers, event, which,
				  capture->ring_options.size_bytes, err);
	if (program < 0)
		return program;
	/* Some events that are named as tracepoints take no program, and only trying tells. */
	if (event->kind == EVENT_TRACEPOINT)
		r = hold(capture, event, event->format->id, program);
	else if (sampling->chain_map)
		r = bpf_map_update_elem(sampling->chain_map, &(u32){ 0 }, &program, BPF_ANY);
	else
		channel->announcer = program;
	return r < 0 ? bpf_refused(err, r, "attach the program that takes stacks") : 0;
}

void capture_choose_taker(struct capture *capture, struct channel *channel)
{
	struct event *event = channel->event;
	__autoerror struct error err = {};

	channel->announcer = channel->clock_mark = 0;
	event->taken = capture->announcers && taker_is_wanted(event) &&
		       (!capture->started || capture->announces);
	if (event->taken && !(capture->relay && event_is_uprobe(event)) &&
	    load(capture, channel, &err) < 0) {
		event->taken = false;
		tell_of_copies(capture, event, err.text);
	}
}

int capture_connect_taker(struct capture *capture, struct capture_ring *ring, struct error *err)
{
	struct perf_event_attr attr;
	int fd;

	if (!capture->announces)
		return 0;
	if (ring->announcements)
		close(ring->announcements);
	ring->announcements = 0;
	bpf_output_describe(&attr, capture->context->clock.monotonic);
	fd = bpf_output_open(&attr, &ring->input.ring, announcers_map(capture->announcers),
			     &ring->input.early_id);
	if (fd < 0)
		return error_system(err, fd, "cannot open an event for stacks on CPU %d: %s",
				    ring->input.ring.cpu, strerror(-fd));
	ring->announcements = fd;
	return 0;
}

int capture_share_taker(struct capture *capture, const struct channel *channel, pid_t tid)
{
	const struct event *event = channel->event;
	struct context *context = capture->context;
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT,
					.config = channel->attr.config };
	int r;

	if (!event || !channel->announcer || channel->has_own_program)
		return 0;
	if (!event_is_uprobe(event))
		return hold(capture, event, attr.config, channel->announcer);
	vec_push(&capture->placers, probe_placer_new(&attr, &context->target, probe_group_of(event),
						     context->machine->closer));
	r = probe_placer_run(*vec_last(&capture->placers), channel->announcer, tid);
	return r == -EEXIST ? 0 : r;
}

int capture_start_taker(struct capture *capture, struct error *err)
{
	int r = 0;

	if (!capture->announcers)
		return 0;
	announcers_finish(capture->announcers);
	vec_for_each(channel, &capture->channels) {
		capture->announces |= channel->event && channel->event->taken;
		r = capture_share_taker(capture, channel, 0);
		if (r < 0 && r != -ESRCH)
			return bpf_refused(err, r, "attach the program that takes stacks");
	}
	r = 0;
	for (size_t i = 0; r == 0 && i < capture->nr_rings; i++)
		r = capture_connect_taker(capture, &capture->rings[i], err);
	if (capture->announces)
		output_notice(capture->context->output, "user stacks are taken in BPF");
	return r;
}

void capture_check_taker(struct capture *capture)
{
	u64 misses = capture->announcers ? announcers_misses(capture->announcers) : 0;

	if (misses)
		context_gap(
			capture->context,
			"%" PRIu64 " events fired inside a BPF program and were lost, though "
			"they may have been other tasks'; --user-callchain=dwarf,32000 needs none",
			misses);
}

void capture_close_taker(struct capture *capture)
{
	vec_for_each(fd, &capture->holders)
		closer_take(capture->context->machine->closer, *fd,
			    capture->holders.len > MAX_URGENT_HOLDERS ? CLOSE_SLOWLY :
									CLOSE_URGENTLY);
	vec_free(&capture->holders);
	vec_for_each(fd, &capture->users_holders)
		close(*fd);
	vec_free(&capture->users_holders);
	vec_for_each(placer, &capture->placers)
		probe_placer_free(*placer);
	vec_free(&capture->placers);
	for (size_t i = 0; i < capture->nr_rings; i++)
		if (capture->rings[i].announcements)
			close(capture->rings[i].announcements);
	announcers_free(capture->announcers);
}
