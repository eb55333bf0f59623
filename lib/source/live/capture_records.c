// SPDX-License-Identifier: GPL-2.0-only
/* Turns a capture's ring records into samples, and keeps track of tasks. */
#include "source/live/capture_private.h"

#include <inttypes.h>
#include <linux/perf_event.h>

#include "bpf/bpf_gate.h"
#include "source/live/probe_audit.h"
#include "perf/callchain.h"
#include "source/changes.h"
#include "taker/taker.h"

static struct channel *find_channel(struct capture *capture, u64 id)
{
	if (unlikely(id != capture->cached_id)) {
		struct channel **found = hash_find(&capture->channel_by_id, &id);

		capture->cached_id = id;
		capture->cached_channel = found ? *found : NULL;
	}
	return capture->cached_channel;
}

static bool belongs_to_target(const struct capture *capture, const struct sample *sample)
{
	return !capture->before_exec &&
	       sample_belongs(sample, &capture->members, capture->initial_namespace);
}

static inline void deliver(struct capture *capture, const struct channel *channel,
			   struct sample *sample)
{
	if (likely(capture->started) &&
	    (!channel->filters_tasks || belongs_to_target(capture, sample)))
		capture->request.sink.sample(capture->request.sink.arg, sample,
					     channel->user_filter);
}

static void take_announcement(struct capture_ring *ring, const struct sample_record *record,
			      u64 time_ns)
{
	struct sample message = empty_sample;

	message.time_ns = time_ns;
	message.cpu = ring->input.ring.cpu;
	message.pid = record->pid;
	message.tid = record->tid;
	record_take_raw(record->rest + 1, &message);
	taker_receive(ring->capture->context->machine->taker, &message);
}

static void take_sample(struct capture_ring *ring, const struct sample_record *record, u64 time_ns)
{
	struct capture *capture = ring->capture;
	struct channel *channel = find_channel(capture, record->id);
	struct sample sample = empty_sample;
	struct sample_chain chain;

	/* Its thread's descriptors were closed while a stalled reader held up the rings. */
	if (unlikely(!channel)) {
		capture->lost += capture->started;
		return;
	}
	sample.event = channel->event;
	sample.time_ns = time_ns;
	sample.cpu = ring->input.ring.cpu;
	record_decode(record, &channel->attr, &sample, &chain);
	if (unlikely(sample.event->taken))
		callchain_find_taken(capture->context->machine, &sample, &chain);
	if (unlikely(channel->gate > GATE_REFUSE))
		bpf_gate_unwrap(capture->gate, channel, &sample, &chain);
	if (unlikely(capture->relay) && event_is_uprobe(sample.event))
		sample.period = 1;
	/* perf no longer knows the id of a task that was reaped but has yet to leave its CPU. */
	if (unlikely(sample.tid < 0) && sample.record && capture->initial_namespace)
		sample.tid = sample_pid_field(&sample, COMMON_PID_OFFSET);
	deliver(capture, channel, &sample);
}

/* For the events that asked for their threads' switches and exits. */
static void take_switch(struct capture_ring *ring, const struct perf_event_header *record,
			u64 time_ns)
{
	const struct record_trailer *trailer = record_trailer(record);
	struct channel *channel = find_channel(ring->capture, trailer->id);
	struct sample sample = {
		.event = channel ? channel->event : NULL,
		.kind = record->type == PERF_RECORD_EXIT	   ? SAMPLE_EXIT :
			record->misc & PERF_RECORD_MISC_SWITCH_OUT ? SAMPLE_SWITCH_OUT :
								     SAMPLE_SWITCH_IN,
		.time_ns = time_ns,
	};

	sample.cpu = ring->input.ring.cpu;
	sample.pid = trailer->pid;
	sample.tid = trailer->tid;
	/* By now, the other record of the same exit may have ended its membership. */
	if (sample.event && sample.kind == SAMPLE_EXIT)
		ring->capture->request.sink.sample(ring->capture->request.sink.arg, &sample, false);
	else if (sample.event)
		deliver(ring->capture, channel, &sample);
}

static void take_side_band(struct capture_ring *ring, const struct perf_event_header *record,
			   u64 time_ns)
{
	const struct record_trailer *trailer = record_trailer(record);
	struct channel *channel = find_channel(ring->capture, trailer->id);
	struct sample sample = { .time_ns = time_ns, .lacks_flags = true };

	if (!channel || !channel->event)
		return;
	sample.event = channel->event;
	sample.input = (struct expr_input){
		.record = record,
		.record_size = record->size,
		.cpu = ring->input.ring.cpu,
		.pid = trailer->pid,
		.tid = trailer->tid,
	};
	deliver(ring->capture, channel, &sample);
}

/* Whether user stacks may come from the thread's process. */
static bool tracks_mappings(const struct capture *capture, pid_t tid)
{
	return capture->mappings &&
	       (capture->coverage != COVER_FILTERED || members_find(&capture->members, tid));
}

static void take_mmap(struct capture *capture, const struct mmap_record *record, u64 time_ns)
{
	struct member *member = members_find(&capture->members, record->tid);
	struct mmap_event event = record_decode_mmap(record);
	struct machine *machine = capture->context->machine;

	event.wall_time_ns = event_clock_wall(&capture->context->clock, time_ns);
	if (member) {
		member->loading = false;
		probe_audit_mmap(capture->audit, &event);
	}
	/* The kernel's half does not notice code that is mapped over other code. */
	if (tracks_mappings(capture, record->tid) && spaces_mmap(machine->spaces, &event) &&
	    capture->initial_namespace)
		taker_forget(machine->taker, event.pid);
}

static void check_birth(struct capture *capture, struct thread parent, u64 time_ns)
{
	struct member *member = members_find(&capture->members, parent.tid);

	if (!member)
		return;
	if (member->busy && time_ns < capture->doubt_until_ns)
		context_gap(
			capture->context,
			"thread %d created a task just as kscope attached, which may be missed; "
			"use --pause",
			parent.tid);
	member->busy = false;
	if (capture->uprobes_may_vanish && capture->context->target.follow &&
	    !pid_vec_has(&capture->context->target.pids, parent.pid))
		context_gap(capture->context,
			    "before Linux 6.12, a child process that creates tasks can lose "
			    "its uprobes; %s",
			    capture->relay ? "attach to it with -p" : "use --ptrace");
}

/*
 * An exec that changes a task's credentials ends the task's own events, and is announced as its
 * exit, before the program is mapped. Returns whether the task is still watched after that.
 */
static bool survives_exit(struct capture *capture, pid_t tid)
{
	struct member *member = members_find(&capture->members, tid);

	if (!member || !member->loading)
		return false;
	member->loading = false;
	/* Uprobes go with the task's own events, whatever takes their hits. */
	if (capture->coverage != COVER_FILTERED || capture->audit)
		context_gap(
			capture->context,
			"%s is set-uid or set-gid, so the kernel hid %s from this run; launch that "
			"program itself, as root, or attach to it once it runs",
			comms_get(capture->context->machine->comms, tid, -1),
			capture->request.elsewhere && !capture->audit ? "its mappings" :
			capture->coverage == COVER_FILTERED	      ? "its calls" :
									"it and its children");
	return capture->coverage == COVER_FILTERED;
}

static void take_fork(struct capture *capture, const struct task_change *fork)
{
	if (capture->coverage == COVER_THREADS && capture->context->target.ptrace &&
	    members_find(&capture->members, fork->parent.tid) &&
	    !members_find(&capture->members, fork->task.tid))
		hash_insert(&capture->awaited, &fork->task.tid);
	if (capture->coverage == COVER_INHERITED || capture->relay)
		check_birth(capture, fork->parent, fork->time_ns);
	if (capture->coverage == COVER_INHERITED || capture->coverage == COVER_FILTERED)
		members_fork(&capture->members, fork->parent, fork->task);
}

static void take_exec(struct capture *capture, struct thread task)
{
	struct member *member;

	members_exec(&capture->members, task.pid);
	member = members_find(&capture->members, task.tid);
	if (!member)
		return;
	probe_audit_exit(capture->audit, task.pid);
	member->loading = true;
	capture->before_exec = false;
}

static void take_task(struct capture *capture, const struct perf_event_header *record, u64 time_ns)
{
	struct task_change change;

	if (!task_change_decode(record, time_ns, &change))
		return;
	if (change.kind == CHANGE_FORK) {
		take_fork(capture, &change);
	} else if (change.kind == CHANGE_EXEC) {
		take_exec(capture, change.task);
	} else if (change.kind == CHANGE_EXIT) {
		capture->request.sink.exit(capture->request.sink.arg, change.task.tid, time_ns);
		probe_audit_exit(capture->audit, change.task.tid);
	}
	context_change_task(capture->context, &change, tracks_mappings(capture, change.task.tid));
	if (change.kind == CHANGE_EXIT)
		members_exit(&capture->members, change.task.tid, time_ns);
}

void capture_announce_loss(struct capture_ring *ring, u64 to_ns)
{
	struct capture *capture = ring->capture;
	struct loss loss = {
		.cpu = ring->input.ring.cpu,
		.from_ns = ring->input.ring.previous_ns,
		.to_ns = to_ns,
		.cpu_total = MAX(ring->lost_announced, ring->lost_counted),
	};

	taker_lose(capture->context->machine->taker, loss.cpu);
	capture->overflowed = true;
	capture->before_exec = false;
	if (capture->started)
		capture->request.sink.loss(capture->request.sink.arg, &loss);
}

static void take_lost(struct capture_ring *ring, const struct lost_record *record)
{
	ring->lost_announced += record->count;
	output_notice(ring->capture->context->output, "lost %" PRIu64 " records on CPU %d",
		      record->count, ring->input.ring.cpu);
	capture_announce_loss(ring, record_time_ns(&record->header));
}

/* The kernel throttles fast events, and also any timer on an idle CPU whose tick has stopped. */
static void take_throttle(struct capture_ring *ring, const struct perf_event_header *record,
			  u64 time_ns)
{
	const struct channel *channel = find_channel(ring->capture, record_trailer(record)->id);
	bool steady = channel && channel->event && channel->event->sampling.steady;

	if (steady && record->type == PERF_RECORD_UNTHROTTLE)
		capture_announce_loss(ring, time_ns);
	if (!steady && record->type == PERF_RECORD_THROTTLE)
		context_gap(
			ring->capture->context,
			"the kernel throttled the events on CPU %d, and does not say how many it "
			"dropped; raise kernel.perf_event_max_sample_rate",
			ring->input.ring.cpu);
}

void capture_consume(struct order_input *input, const struct perf_event_header *record, u64 time_ns)
{
	struct capture_ring *ring = container_of(input, struct capture_ring, input);

	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		if (unlikely(((const struct sample_record *)record)->id == input->early_id))
			take_announcement(ring, (const void *)record, time_ns);
		else
			take_sample(ring, (const void *)record, time_ns);
		break;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		take_switch(ring, record, time_ns);
		break;
	case PERF_RECORD_EXIT:
		if (survives_exit(ring->capture, ((const struct task_record *)record)->tid))
			break;
		take_switch(ring, record, time_ns);
		take_task(ring->capture, record, time_ns);
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_COMM:
		take_task(ring->capture, record, time_ns);
		break;
	case PERF_RECORD_MMAP2:
		take_mmap(ring->capture, (const void *)record, time_ns);
		break;
	case PERF_RECORD_KSYMBOL:
	case PERF_RECORD_BPF_EVENT:
	case PERF_RECORD_CGROUP:
	case PERF_RECORD_TEXT_POKE:
		take_side_band(ring, record, time_ns);
		break;
	case PERF_RECORD_LOST:
		take_lost(ring, (const void *)record);
		break;
	case PERF_RECORD_THROTTLE:
	case PERF_RECORD_UNTHROTTLE:
		take_throttle(ring, record, time_ns);
		break;
	}
}

void capture_maybe_lost(struct order_input *input)
{
	struct capture_ring *ring = container_of(input, struct capture_ring, input);

	if (capture_count_losses(ring->capture, input->ring.cpu) > ring->lost_announced)
		capture_announce_loss(ring, event_clock_now(&ring->capture->context->clock));
}
