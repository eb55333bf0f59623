// SPDX-License-Identifier: GPL-2.0-only
/* Turns a capture's ring records into samples, and keeps track of tasks. */
#include "core/capture_private.h"

#include <event-parse.h>
#include <inttypes.h>

#include "target/comms.h"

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
	const struct tep_format_field *about = sample->event->about;

	if (capture->before_exec)
		return false;
	if (members_find(&capture->members, sample->tid))
		return true;
	return about && capture->initial_namespace &&
	       members_find(&capture->members, sample_pid_field(sample, about->offset));
}

static void take_sample(struct capture_ring *ring, const struct sample_record *record, u64 time_ns)
{
	struct capture *capture = ring->capture;
	struct channel *channel = find_channel(capture, record->id);
	struct sample sample = { .time_ns = time_ns, .cpu = ring->input.ring.cpu };

	if (unlikely(!channel))
		return;
	sample.event = channel->event;
	record_decode(record, &sample);
	/* perf no longer knows the id of a task that was reaped but has yet to leave its CPU. */
	if (unlikely(sample.tid < 0) && capture->initial_namespace)
		sample.tid = sample_pid_field(&sample, COMMON_PID_OFFSET);
	if ((channel->sifted && !belongs_to_target(capture, &sample)) ||
	    unlikely(!capture->started))
		return;
	capture->request.hooks.sample(capture->request.hooks.arg, &sample, channel->user_filter);
}

static void check_birth(struct capture *capture, struct thread parent, u64 time_ns)
{
	struct member *member = members_find(&capture->members, parent.tid);
	struct output *output = capture->context->output;

	if (!member)
		return;
	if (member->busy && time_ns < capture->doubt_until_ns)
		output_gap(output,
			   "thread %d created a task just as kscope attached, which may be missed; "
			   "use --pause",
			   parent.tid);
	member->busy = false;
	if (capture->uprobes_may_vanish && !pid_vec_has(&capture->context->target.pids, parent.pid))
		output_gap(output, "before Linux 6.12, a child process that creates tasks can lose "
				   "its uprobes; use --ptrace");
}

static void take_task(struct capture *capture, const struct task_record *record, u64 time_ns)
{
	struct thread parent = { record->parent_pid, record->parent_tid };
	struct thread task = { record->pid, record->tid };
	struct comms *comms = capture->context->machine->comms;
	struct output *output = capture->context->output;
	bool fork = record->header.type == PERF_RECORD_FORK;

	if (output->verbosity >= VERBOSE_RECORDS)
		output_notice(output, "%s %d/%d, parent %d/%d", fork ? "fork" : "exit", task.pid,
			      task.tid, parent.pid, parent.tid);
	if (!fork) {
		comms_exit(comms, task.tid);
		members_exit(&capture->members, task.tid);
		return;
	}
	comms_set(comms, task.tid, comms_get(comms, parent.tid, -1));
	if (capture->coverage == COVER_INHERITED)
		check_birth(capture, parent, time_ns);
	if (capture->coverage == COVER_INHERITED || capture->coverage == COVER_SIFTED)
		members_fork(&capture->members, parent, task);
}

static void take_comm(struct capture *capture, const struct comm_record *record)
{
	struct output *output = capture->context->output;
	bool exec = record->header.misc & PERF_RECORD_MISC_COMM_EXEC;

	if (output->verbosity >= VERBOSE_RECORDS)
		output_notice(output, "%s %u/%u: %s", exec ? "exec" : "comm", record->pid,
			      record->tid, record->name);
	comms_set(capture->context->machine->comms, record->tid, record->name);
	if (!exec)
		return;
	members_exec(&capture->members, record->pid);
	if (members_find(&capture->members, record->tid))
		capture->before_exec = false;
}

static void announce_loss(struct capture_ring *ring, u64 to_ns)
{
	struct capture *capture = ring->capture;
	struct loss loss = { ring->input.ring.cpu, ring->input.ring.previous_ns, to_ns };

	capture->overflowed = true;
	capture->before_exec = false;
	if (capture->started)
		capture->request.hooks.loss(capture->request.hooks.arg, &loss);
}

static void take_lost(struct capture_ring *ring, const struct lost_record *record)
{
	ring->lost_announced += record->count;
	output_notice(ring->capture->context->output, "lost %" PRIu64 " records on CPU %d",
		      record->count, ring->input.ring.cpu);
	announce_loss(ring, record_time_ns(&record->header));
}

void capture_consume(struct order_input *input, const struct perf_event_header *record, u64 time_ns)
{
	struct capture_ring *ring = container_of(input, struct capture_ring, input);

	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		take_sample(ring, (const void *)record, time_ns);
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		take_task(ring->capture, (const void *)record, time_ns);
		break;
	case PERF_RECORD_COMM:
		take_comm(ring->capture, (const void *)record);
		break;
	case PERF_RECORD_LOST:
		take_lost(ring, (const void *)record);
		break;
	case PERF_RECORD_THROTTLE:
		output_gap(
			ring->capture->context->output,
			"the kernel throttled the events on CPU %d, and does not say how many it "
			"dropped; raise kernel.perf_event_max_sample_rate",
			input->ring.cpu);
		break;
	}
}

void capture_maybe_lost(struct order_input *input)
{
	struct capture_ring *ring = container_of(input, struct capture_ring, input);

	if (capture_count_losses(ring->capture, input->ring.cpu) > ring->lost_announced)
		announce_loss(ring, event_clock_now(&ring->capture->context->clock));
}
