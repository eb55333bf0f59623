// SPDX-License-Identifier: GPL-2.0-only
/*
 * Covers each thread of the target exactly once.
 *
 * A task that is born while its creator's descriptors are being opened inherits some, all or none
 * of them, and nothing tells which. So an attach counts only if nothing was born during it.
 * Otherwise it is tried again and, in the end, given up for whole CPUs, which cannot race. That takes
 * a gate in the kernel, so that other tasks do not pay for samples.
 */
#include "source/live/capture_private.h"

#include <kscope/counters.h>
#include "aggregate/bpf/announcers.h"
#include "bpf/bpf_gate.h"
#include "bpf/bpf_relay.h"
#include "event/event.h"
#include "perf/callchain.h"
#include "perf/libperf.h"
#include "probe/probe_placer.h"
#include "target/target.h"

/* Descriptors for threads. They cost other tasks nothing, but each takes time and memory to open. */
#define FAN_OUT_MAX 16384
/* Counters are read one by one at each report, and BPF can do without them. */
#define COUNTERS_FAN_OUT_MAX 256
#define ATTACH_TRIES 3
#define SETTLE_POLLS 10
#define SETTLE_POLL_US 500
/* How long a clone() that began before the attach is taken to last, at most. */
#define DOUBT_NS (100 * NSEC_PER_MSEC)

/*
 * A uprobe stays in an address space as long as some event names a live task there, yet the
 * scheduler swaps inherited events between tasks, and one may die with the wrong task. An inherited
 * PERF_SAMPLE_READ, new in Linux 6.12, turns the swapping off.
 */
static void pin_inherited_events(struct capture *capture)
{
	struct perf_event_attr *attr = &capture->channels.at[0].attr, pinning = *attr;

	pinning.sample_type |= PERF_SAMPLE_READ;
	if (libperf_try(&pinning) == 0)
		*attr = pinning;
	else
		capture->uprobes_may_vanish = true;
}

/* Where that cannot be had. */
static int set_children_apart(struct evlist *evlist, struct error *err)
{
	struct perf_event_attr attr = probe_placer_threads_only();
	struct perf_evsel *evsel = perf_evsel__new(&attr);
	int r;

	perf_evlist__add(evlist->evsels, evsel);
	r = libperf_open(evsel, NULL, evlist->thread.tid, 0);
	return r < 0 && r != -ESRCH ? event_open_error(NULL, r, err) : 0;
}

int capture_prepare_channel(struct capture *capture, struct channel *channel, struct error *err)
{
	struct context *context = capture->context;
	struct perf_event_attr *attr = &channel->attr;
	struct event *event = channel->event;
	int r;

	channel->filters_tasks =
		capture->coverage == COVER_FILTERED ||
		(!capture->started && channel >= capture->channels.at + capture->nr_by_thread);
	ring_init_attr(attr, context->clock.monotonic);
	attr->read_format = PERF_FORMAT_LOST;
	attr->inherit = capture->coverage == COVER_INHERITED && !channel->filters_tasks;
	attr->enable_on_exec =
		capture->before_exec && !channel->filters_tasks && !(event && event->pulled);
	if (!event) {
		attr->task = attr->comm = attr->comm_exec = attr->exclude_kernel = true;
		attr->mmap = attr->mmap2 = capture->mappings || capture->coverage != COVER_CPUS;
		attr->build_id = capture->mappings;
		return 0;
	}
	if (!capture->request.counting) {
		attr->sample_period = 1;
		attr->sample_type |= event->format ? PERF_SAMPLE_RAW : 0;
		attr->sample_type |= event->registers ? PERF_SAMPLE_REGS_INTR : 0;
		attr->sample_regs_intr = event->registers;
		attr->sample_type |= context->wants_cgroups ? PERF_SAMPLE_CGROUP : 0;
		capture_choose_taker(capture, channel);
		callchain_select(event, attr);
	}
	if (capture->relay && event_is_uprobe(event)) {
		channel->has_own_program = false;
		bpf_relay_select(attr);
		return 0;
	}
	r = event_select(event, context->machine, attr, err);
	attr->config2 = channel->clock_mark ?: attr->config2;
	channel->has_own_program = channel->announcer && attr->type != PERF_TYPE_TRACEPOINT;
	if (channel->gate)
		bpf_gate_select(channel);
	return r;
}

static bool has_uprobes(const struct capture *capture)
{
	vec_for_each(event, capture->request.events)
		if (event_is_uprobe(*event))
			return true;
	return false;
}

static int prepare_channels(struct capture *capture, enum coverage coverage, struct error *err)
{
	capture->coverage = coverage;
	vec_for_each(channel, &capture->channels) {
		int r = capture_prepare_channel(capture, channel, err);

		if (r < 0)
			return r;
	}
	if (coverage == COVER_INHERITED && has_uprobes(capture))
		pin_inherited_events(capture);
	return 0;
}

static int cover_cpus(struct capture *capture, enum coverage coverage, struct error *err)
{
	const struct target *target = &capture->context->target;
	const struct subject everything = {};
	size_t nr_channels = capture->nr_by_thread;
	int r = prepare_channels(capture, coverage, err);

	if (r == 0 && (!capture->request.counting || coverage == COVER_FILTERED)) {
		r = capture_add_subject(capture, &everything, 0, 1, err);
		if (r == 0 && coverage == COVER_CPUS)
			comms_load_all(capture->context->machine->comms);
	}
	if (r == 0 && target->kind != TARGET_CGROUPS)
		return capture_add_subject(capture, &everything, 1, nr_channels, err);
	for (size_t i = 0; r == 0 && i < target->cgroups.len; i++)
		r = capture_add_subject(capture,
					&(struct subject){ .cgroup = &target->cgroups.at[i] }, 1,
					nr_channels, err);
	return r;
}

static void add_member(struct capture *capture, struct thread thread)
{
	members_add(&capture->members, thread);
	if (!capture->before_exec)
		comms_get(capture->context->machine->comms, thread.tid, -1);
}

/* Task records flow before the threads are listed, so each thread is in one or the other. */
static int cover_by_sifting(struct capture *capture, struct error *err)
{
	__autovec thread_vec threads = {};
	int r = cover_cpus(capture, COVER_FILTERED, err);

	if (r < 0)
		return r;
	target_list_threads(&capture->context->target, &threads);
	vec_for_each(thread, &threads)
		add_member(capture, *thread);
	return 0;
}

/* Empties the rings. */
static bool saw_fork(struct capture *capture)
{
	bool seen = false;

	for (size_t i = 0; i < capture->nr_rings; i++) {
		struct ring *ring = &capture->rings[i].input.ring;

		for (ring_refresh(ring); ring_peek(ring); ring_advance(ring))
			seen |= ring->record->type == PERF_RECORD_FORK ||
				ring->record->type == PERF_RECORD_LOST;
		ring_release(ring);
	}
	return seen;
}

/* Gives each thread a moment to be seen asleep, which it cannot be inside clone(). */
static void find_busy_threads(struct capture *capture, const thread_vec *threads)
{
	bool any = true;

	for (int poll = 0; any && poll < SETTLE_POLLS; poll++) {
		any = false;
		vec_for_each(thread, threads) {
			struct member *member = members_find(&capture->members, thread->tid);
			char state =
				member && (!poll || member->busy) ? proc_state(thread->tid) : 0;

			if (member)
				member->busy = state == 'R' || state == 'D';
			any |= member && member->busy;
		}
		if (any)
			usleep(SETTLE_POLL_US);
	}
}

static bool nothing_was_born(struct capture *capture, const thread_vec *threads)
{
	__autovec thread_vec now = {};
	bool born;

	find_busy_threads(capture, threads);
	born = saw_fork(capture);
	target_list_threads(&capture->context->target, &now);
	vec_for_each(thread, &now)
		born |= !members_find(&capture->members, thread->tid);
	capture->doubt_until_ns = event_clock_now(&capture->context->clock) + DOUBT_NS;
	return !born;
}

static void start_over(struct capture *capture)
{
	capture_drop_subjects(capture);
	hash_clear(&capture->members.by_tid);
	capture->doubt_until_ns = 0;
	saw_fork(capture);
}

/* -EAGAIN, with the descriptors left open, if a task was born meanwhile. */
static int cover_threads(struct capture *capture, struct error *err)
{
	const struct target *target = &capture->context->target;
	bool inherit = target_inherits(target);
	__autovec thread_vec threads = {};
	int r = prepare_channels(capture, inherit ? COVER_INHERITED : COVER_THREADS, err);

	if (r < 0)
		return r;
	target_list_threads(target, &threads);
	vec_for_each(thread, &threads) {
		r = capture_add_subject(capture, &(struct subject){ *thread }, 0,
					capture->nr_by_thread, err);
		if (r == 0 && capture->uprobes_may_vanish)
			r = set_children_apart(*vec_last(&capture->evlists), err);
		if (r == -ESRCH)
			output_notice(capture->context->output,
				      "thread %d exited during the attach", thread->tid);
		else if (r < 0)
			return r;
		else
			add_member(capture, *thread);
	}
	if (inherit && !target->on_exec && !target->paused && !nothing_was_born(capture, &threads))
		return error_system(err, -EAGAIN, "the target keeps creating tasks");
	return 0;
}

static bool fans_out_too_far(const struct capture *capture)
{
	size_t most = MIN(FAN_OUT_MAX, sysconf(_SC_OPEN_MAX) / 2), each = 0;
	__autovec thread_vec threads = {};

	for (size_t i = 0; i < capture->nr_by_thread; i++) {
		const struct channel *channel = &capture->channels.at[i];
		const struct counters *counters =
			channel->event ? channel->event->sampling.counters : NULL;

		each += perf_cpu_map__nr(channel->cpus) *
			(1 + (counters ? counters->nr_columns : 0));
	}
	target_list_threads(&capture->context->target, &threads);
	if (capture->request.counting)
		most = MIN(most, COUNTERS_FAN_OUT_MAX);
	return threads.len > 1 && threads.len * each > most;
}

/* The kernel adds an inherited counter to the one that it came from. */
static bool would_merge_rows(const struct capture *capture)
{
	vec_for_each(event, capture->request.events)
		if ((*event)->sampling.counters && (*event)->sampling.counters->by_thread)
			return target_inherits(&capture->context->target);
	return false;
}

/* If so, the device can fall back on the BPF engine. */
static bool counts_for_a_plan(const struct capture *capture)
{
	return capture->request.counting && !capture->request.events->at[0]->sampling.counters;
}

static int open_relay(struct capture *capture, struct error *err)
{
	struct context *context = capture->context;
	const struct relay_stacks stacks = { context->machine->taker,
					     capture->announcers ?
						     announcers_map(capture->announcers) :
						     -1,
					     capture->ring_options.size_bytes };
	int r = bpf_relay_open(capture->request.events, &context->target, context->machine,
			       capture->announcers ? &stacks : NULL, &capture->relay, err);

	capture->uprobes_may_vanish = r == 0 && bpf_relay_may_lose_children(capture->relay);
	return r;
}

/* Without the relay, a uprobe on whole CPUs would slow down every process that maps the file. */
static int cover_whole_cpus(struct capture *capture, struct error *err)
{
	int r = has_uprobes(capture) ? open_relay(capture, err) : 0;

	r = r ?: capture_open_gate(capture, true, err);
	r = r ?: cover_by_sifting(capture, err);
	if (r < 0) {
		capture_drop_subjects(capture);
		capture_close_gate(capture);
		bpf_relay_free(TAKE(capture->relay));
	}
	return r;
}

/* Only a BPF program can fetch some field of a static probe. */
static int cover_through_relay(struct capture *capture, struct error *err)
{
	int r;

	if (counts_for_a_plan(capture))
		return error_system(err, -EAGAIN, "tracefs cannot fetch an argument");
	if (capture->context->target.kind == TARGET_TASKS)
		r = cover_whole_cpus(capture, err);
	else
		r = open_relay(capture, err) ?: cover_cpus(capture, COVER_CPUS, err);
	if (r < 0)
		error_prefix(err, "an argument of a static probe takes BPF to read");
	return r;
}

static int cover_tasks(struct capture *capture, struct error *err)
{
	struct output *output = capture->context->output;
	__autofree char *reason = NULL;
	int r = -EAGAIN;

	if (bpf_relay_is_needed(capture->request.events))
		return cover_through_relay(capture, err);
	if (capture->request.whole_cpus)
		return cover_by_sifting(capture, err);
	if (fans_out_too_far(capture)) {
		error_set(err, STATUS_FAILED,
			  "the target has too many threads to watch one by one");
	} else if (would_merge_rows(capture)) {
		error_set(err, STATUS_FAILED, "each new task needs a row of its own");
	} else {
		for (int try = 0; r == -EAGAIN && try < ATTACH_TRIES; try++) {
			start_over(capture);
			r = cover_threads(capture, err);
		}
	}
	/* Other devices may hold descriptors too. */
	if (r == -EMFILE && capture->members.by_tid.len > 1)
		r = -EAGAIN;
	if (r != -EAGAIN || counts_for_a_plan(capture))
		return r;

	reason = xstrdup(err->text);
	start_over(capture);
	r = cover_whole_cpus(capture, err);
	if (r == 0) {
		output_notice(output, "%s, so whole CPUs are watched", reason);
		return 0;
	}
	output_notice(output, "%s, but whole CPUs cannot be watched: %s", reason, err->text);
	if (would_merge_rows(capture))
		context_gap(capture->context,
			    "a thread's row includes the tasks that it creates; use --ptrace");
	start_over(capture);
	r = cover_threads(capture, err);
	if (r != -EAGAIN)
		return r;
	context_gap(capture->context,
		    "tasks were born during the attach, and may be missed; use --pause");
	return 0;
}

/* These events need whole CPUs, so without a gate they are filtered in user space. */
static int cover_the_rest(struct capture *capture, struct error *err)
{
	int r = 0;

	if (capture->coverage != COVER_FILTERED && capture_open_gate(capture, false, err) < 0)
		output_notice(capture->context->output,
			      "other tasks' wake-ups are dropped in user space: %s", err->text);
	for (size_t i = capture->nr_by_thread; r == 0 && i < capture->channels.len; i++)
		r = capture_prepare_channel(capture, &capture->channels.at[i], err);
	return r     ?:
		       capture_add_subject(capture, &(struct subject){}, capture->nr_by_thread,
					   capture->channels.len, err);
}

int capture_attach(struct capture *capture, struct error *err)
{
	int r;

	if (capture->context->target.kind != TARGET_TASKS) {
		r = bpf_relay_is_needed(capture->request.events) ?
			    cover_through_relay(capture, err) :
			    cover_cpus(capture, COVER_CPUS, err);
		return r ?: capture_start_taker(capture, err);
	}

	vec_for_each(event, capture->request.events) {
		if (!(*event)->about || capture->initial_namespace)
			continue;
		if ((*event)->only_about)
			return error_system(err, -EOPNOTSUPP,
					    "inside a PID namespace, %s cannot be matched with the "
					    "target's threads; run kscope outside",
					    (*event)->full_name);
		context_gap(capture->context,
			    "inside a PID namespace, %s is seen only when the target's own "
			    "threads cause it; run kscope outside",
			    (*event)->full_name);
	}
	r = context_hold_target(capture->context, err) ?: cover_tasks(capture, err);
	if (r == 0 && capture->nr_by_thread < capture->channels.len)
		r = cover_the_rest(capture, err);
	r = r ?: capture_start_taker(capture, err);
	return r ?: capture_start_gate(capture, err);
}
