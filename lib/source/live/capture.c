// SPDX-License-Identifier: GPL-2.0-only
/* Opens, starts and stops a capture, and reports what it may have missed. */
#include "source/live/capture_private.h"

#include <inttypes.h>
#include <linux/perf_event.h>

#include "bpf/bpf_gate.h"
#include "bpf/bpf_relay.h"
#include "source/live/probe_audit.h"
#include "stack/stacks.h"
#include "target/comms.h"
#include "target/proc.h"

static void add_channel(struct capture *capture, struct event *event)
{
	struct perf_cpu_map *cpus = capture->context->target.cpus;
	struct channel channel = {
		.event = event,
		.cpus = event && event->cpus ? cpus_intersect(event->cpus, cpus) :
					       perf_cpu_map__get(cpus),
		.user_filter = event && event->filter_text && !event->kernel_filter,
	};

	capture->mappings |=
		event && (stack_needs_spaces(&event->stack) || event->sampling.address);
	if (channel.cpus)
		vec_push(&capture->channels, channel);
}

/*
 * A thread's own events cannot be trusted with the hits that are about it: Linux 6.12 delivers
 * twice what one watched thread does to another, and 7.3 leaves out what other tasks do to it.
 */
static bool needs_whole_cpus(const struct capture *capture, const struct event *event)
{
	return capture->context->target.kind == TARGET_TASKS &&
	       (event->about || event->all_tasks || event->at_exit);
}

static void add_channels(struct capture *capture)
{
	add_channel(capture, NULL);
	vec_for_each(event, capture->request.events)
		if (!needs_whole_cpus(capture, *event))
			add_channel(capture, *event);
	capture->nr_by_thread = capture->channels.len;
	vec_for_each(event, capture->request.events)
		if (needs_whole_cpus(capture, *event))
			add_channel(capture, *event);
	capture->request.whole_cpus &= capture->nr_by_thread == 1;
	/* For the names of those other tasks. */
	if (capture->channels.len > capture->nr_by_thread && !capture->request.whole_cpus)
		add_channel(capture, NULL);
}

static int check_filters(struct capture *capture, struct error *err)
{
	vec_for_each(channel, &capture->channels) {
		if (!channel->user_filter)
			continue;
		if (capture->request.counting)
			return error_system(err, -EAGAIN,
					    "the kernel cannot apply the filter of %s",
					    channel->event->full_name);
		output_notice(capture->context->output,
			      "%s is filtered in user space, so all its hits cross the ring",
			      channel->event->full_name);
	}
	return 0;
}

/* Reads /proc at the start and after a loss, since mmap records report only changes. */
static void load_mappings(struct capture *capture)
{
	__autovec pid_vec pids = {};

	if (capture->context->target.kind != TARGET_TASKS)
		proc_list("/proc", &pids);
	else if (!capture->before_exec)
		members_list_processes(&capture->members, &pids);
	vec_for_each(pid, &pids)
		spaces_load(capture->context->machine->spaces, *pid);
}

static struct capture *outer(const struct source *source)
{
	return container_of(source, struct capture, source);
}

static void capture_free(struct source *source)
{
	struct capture *capture = outer(source);

	capture_drop_subjects(capture);
	capture_close_taker(capture);
	vec_free(&capture->evlists);
	bpf_gate_free(capture->gate);
	bpf_relay_free(capture->relay);
	probe_audit_free(capture->audit);
	capture_close_rings(capture);
	vec_for_each(channel, &capture->channels)
		perf_cpu_map__put(channel->cpus);
	vec_free(&capture->channels);
	vec_for_each(channel, &capture->late)
		free(*channel);
	vec_free(&capture->late);
	hash_free(&capture->channel_by_id);
	hash_free(&capture->awaited);
	cpu_watch_close(&capture->cpu_watch);
	members_free(&capture->members);
	free(capture);
}

static void start(struct source *source)
{
	struct capture *capture = outer(source);

	capture_read_all(capture);
	capture->started = true;
}

/* What may be wrong because task records were lost, or NULL. */
static const char *harm_of_lost_records(const struct capture *capture)
{
	if (capture->coverage == COVER_FILTERED)
		return "new threads may have been missed";
	if (capture->coverage == COVER_INHERITED && !capture->context->target.on_exec)
		return "task names may be wrong, and a child may have outlived the run";
	if (capture->request.counting)
		return NULL;
	return capture->mappings ? "task names and symbols may be wrong" :
				   "task names may be wrong";
}

static void check_awaited(struct capture *capture)
{
	const void *each;

	if (!capture->context->target.ptrace)
		return;
	context_drain(capture->context);
	hash_for_each(each, &capture->awaited)
		if (proc_status(*(const pid_t *)hash_key(&capture->awaited, each), "TracerPid") !=
		    getpid())
			context_gap(
				capture->context,
				"ptrace missed a new task, as it does the threads that the kernel makes for "
				"io_uring; leave out --ptrace");
}

static void check_gate(struct capture *capture)
{
	u64 misses = capture->gate ? bpf_gate_misses(capture->gate) : 0;

	if (misses)
		context_gap(capture->context,
			    "%" PRIu64 " events fired inside a BPF program and were lost, "
			    "though they may have been other tasks'",
			    misses);
	if (capture->gate && bpf_gate_dropped_runs(capture->gate))
		context_gap(
			capture->context,
			"some threads were not counted, since too many ran in one interval; shorten -i");
}

static void check_relay(struct capture *capture)
{
	u64 missed = capture->relay ? bpf_relay_missed(capture->relay) : 0;

	if (missed)
		context_gap(capture->context,
			    "%" PRIu64 " hits of uprobes could not be passed on by BPF", missed);
}

static void stop(struct source *source)
{
	struct capture *capture = outer(source);

	vec_for_each(evlist, &capture->evlists)
		evlist_disable(*evlist);
	capture_read_all(capture);
	check_awaited(capture);
	check_gate(capture);
	capture_check_taker(capture);
	check_relay(capture);
	probe_audit_check(capture->audit, true);
	capture->stopped = true;
	cpu_watch_check(&capture->cpu_watch);
	if (capture->lost_task_records && harm_of_lost_records(capture))
		context_gap(capture->context,
			    "%" PRIu64
			    " records of forks, execs and exits were lost, so %s; raise -m",
			    capture->lost_task_records, harm_of_lost_records(capture));
}

static void read_counters(struct source *source)
{
	struct capture *capture = outer(source);

	probe_audit_check(capture->audit, false);
	if (capture->request.counting)
		capture_read_all(capture);
}

static u64 count_lost(struct source *source)
{
	struct capture *capture = outer(source);

	if (capture->overflowed && !capture->request.counting)
		capture_read_all(capture);
	capture->overflowed = false;
	if (monotonic_ns() - capture->hotplug_checked_ns >= NSEC_PER_SEC / 2) {
		capture->hotplug_checked_ns = monotonic_ns();
		cpu_watch_check_soon(&capture->cpu_watch);
	}
	if (capture->repaired_records != capture->lost_task_records) {
		capture->repaired_records = capture->lost_task_records;
		comms_refresh(capture->context->machine->comms);
		if (capture->mappings)
			load_mappings(capture);
	}
	return capture->lost;
}

struct evlist *capture_follow(struct capture *capture, struct thread thread)
{
	__autoerror struct error err = {};
	int r;

	hash_remove(&capture->awaited, &thread.tid);
	if (capture->coverage != COVER_THREADS)
		return NULL;
	vec_for_each(evlist, &capture->evlists)
		if ((*evlist)->thread.tid == thread.tid &&
		    members_find(&capture->members, thread.tid))
			return NULL;

	vec_for_each(channel, &capture->channels)
		channel->attr.enable_on_exec = false;
	r = capture_add_subject(capture, &(struct subject){ thread }, 0, capture->nr_by_thread,
				&err);
	if (r == 0) {
		members_add(&capture->members, thread);
		capture->members.nr_born++;
		return *vec_last(&capture->evlists);
	}
	if (r != -ESRCH)
		context_gap(capture->context, "a new thread could not be followed: %s", err.text);
	return NULL;
}

u64 capture_exits(const struct capture *capture)
{
	return capture->coverage == COVER_FILTERED ? 0 : capture->members.nr_left;
}

bool capture_only_counts(const struct capture *capture)
{
	return capture->request.counting;
}

static void describe(const struct source *source, int indent, struct writer *out)
{
	const struct capture *capture = outer(source);
	static const char *const coverage[] = {
		[COVER_CPUS] = "whole CPUs",
		[COVER_THREADS] = "thread by thread",
		[COVER_INHERITED] = "inherited by new tasks",
		[COVER_FILTERED] = "whole CPUs",
	};

	vec_for_each(channel, &capture->channels) {
		if (!channel->event || channel->gate == GATE_SWITCHES)
			continue;
		writer_printf(out, "%*sevent: %s: %s%s%s%s%s%s\n", indent, "",
			      channel->event->full_name,
			      capture->request.counting ? "counter" : "id ip tid time period",
			      channel->attr.sample_type & PERF_SAMPLE_RAW ? " raw" : "",
			      event_has_stack(channel->event) ? " stack" : "",
			      channel->event->registers ? " registers" : "",
			      channel->gate	     ? ", filtered by task in the kernel" :
			      channel->filters_tasks ? ", filtered by task" :
						       "",
			      channel->user_filter ? ", filtered in user space" : "");
	}
	writer_printf(out, "%*sdescriptors: %zu, %s\n", indent, "", capture->channel_by_id.len,
		      coverage[capture->coverage]);
	writer_printf(out, "%*srings: %zu bytes in all, watermark %zu, lost %" PRIu64 "\n", indent,
		      "", capture->nr_rings * capture->ring_options.size_bytes,
		      capture->ring_options.watermark_bytes, capture->lost);
}

static const struct source_ops ops = {
	.start = start,
	.collect = read_counters,
	.lost = count_lost,
	.stop = stop,
	.free = capture_free,
	.describe = describe,
};

int capture_open(struct context *context, const struct capture_request *request,
		 struct capture **result, struct error *err)
{
	struct capture *capture = NEW(struct capture);
	int r;

	capture->source = (struct source){ &ops, &capture->members };
	capture->context = context;
	capture->request = *request;
	capture->mappings = request->mappings;
	capture->before_exec = context->target.on_exec && !context->target.loaded;
	capture->initial_namespace = machine_in_initial_pid_namespace(context->machine);
	hash_init(&capture->channel_by_id, sizeof(u64), sizeof(struct channel *));
	hash_init(&capture->awaited, sizeof(pid_t), 0);
	members_init(&capture->members, &context->target);
	add_channels(capture);
	capture_open_taker(capture);

	r = cpu_watch_open(&capture->cpu_watch, &context->loop, context->target.chosen,
			   capture_cpu_arrived, err);
	if (r == 0)
		r = capture_open_rings(capture, err);
	if (r == 0)
		r = capture_attach(capture, err);
	if (r == 0)
		r = check_filters(capture, err);
	if (r == 0 && capture->mappings)
		load_mappings(capture);
	if (r < 0) {
		capture_free(&capture->source);
		return r;
	}
	capture->audit =
		probe_audit_new(request->elsewhere ?: request->events, &context->target, context);
	probe_audit_check(capture->audit, false);
	*result = capture;
	return 0;
}

struct source *capture_source(struct capture *capture)
{
	return &capture->source;
}
