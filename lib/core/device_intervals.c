// SPDX-License-Identifier: GPL-2.0-only
/* Chooses the producer of a device's intervals, and passes them to its profiler. */
#include <inttypes.h>

#include <kscope/sampling.h>
#include <kscope/waits.h>
#include "core/device_private.h"
#include "sched/bpf_waits.h"
#include "sched/interval_event.h"
#include "sched/tracker.h"
#include "source/recording/recorder.h"
#include "stack/stacks.h"
#include "target/cpus.h"

/* Of each run, up to so much is its switches. They have interrupts off, so a tick goes to the next task. */
#define SWITCH_NS (10 * NSEC_PER_USEC)

static void pass_on(void *arg, const struct interval *interval)
{
	struct device *device = arg;

	if (device->dev.monitor->interval && !device->finished)
		device->dev.monitor->interval(&device->dev, interval);
}

/* The wait for a CPU after a sleep has its stack again. */
static stack_id narrow(struct device_intervals *intervals, struct stacks *stacks, stack_id stack)
{
	if (!stack || !event_has_stack(intervals->event))
		return NO_STACK;
	if (stack != intervals->last_stack)
		intervals->last_narrowed = stacks_narrow(stacks, stack, &intervals->event->stack);
	intervals->last_stack = stack;
	return intervals->last_narrowed;
}

/* A replay does this by itself, where it applies the target and the filters. */
static void pair_live(struct device *device, const struct interval *interval)
{
	const char *comm = comms_get(device->dev.machine->comms, interval->thread.tid, -1);
	struct interval start = interval_at_start(interval);
	struct sample hit = empty_sample;
	struct interval_record record;

	hit.event = device->intervals.event;
	hit.origin = &device->dev;
	hit.stack = interval->stack;
	interval_to_hit(&start, comm, &record, &hit);
	device->engine->ops->add(device->engine, &hit, 1);
	if (interval->end == END_STOP)
		return;
	hit.stack = NO_STACK;
	interval_to_hit(interval, comm, &record, &hit);
	device->engine->ops->add(device->engine, &hit, 1);
}

/* The wait for a CPU after a sleep only has that one's. */
static bool has_own_stack(const struct interval *interval)
{
	return interval->stack && interval->start != START_WAKEUP;
}

/* A plan counts its hits, and a live profile its ticks. */
static void count_ended(struct device *device, const struct interval *interval)
{
	const struct device_intervals *intervals = &device->intervals;
	bool is_live = intervals->waits, as_pairs = intervals->use == INTERVALS_AS_PAIRS;

	if (as_pairs && !is_live)
		return;
	device->switches += !is_live || intervals->use == INTERVALS_WITH_WAKERS;
	if (has_own_stack(interval))
		stacks_count(device->dev.machine->stacks, interval->stack, 1);
	if (as_pairs)
		pair_live(device, interval);
}

void device_take_interval(void *arg, const struct interval *given)
{
	struct device *device = arg;
	struct device_intervals *intervals = &device->intervals;
	struct stacks *stacks = device->dev.machine->stacks;
	struct interval interval = *given;

	/* A recording of tracepoints has those that were under way at its start. */
	if (intervals->tracker && given->end == END_PENDING)
		tracker_presume(intervals->tracker, given);
	else if (!intervals->event && given->end == END_PENDING)
		pass_on(device, given);
	if (!intervals->event)
		return;
	interval.stack = narrow(intervals, stacks, interval.stack);
	if (interval.state == THREAD_RUNNING && !interval.depth &&
	    interval.to_ns - interval.new_ns > SWITCH_NS)
		intervals->ran_ns += interval.to_ns - interval.new_ns - SWITCH_NS;
	if (interval.end != END_PENDING)
		count_ended(device, &interval);
	pass_on(device, &interval);
}

void prof_dev_track(struct prof_dev *dev, const struct event *event)
{
	struct device_intervals *intervals = &to_device(dev)->intervals;

	if (intervals->event)
		return;
	intervals->tracker = intervals->tracker ?: tracker_new();
	tracker_add_event(intervals->tracker, event);
}

void prof_dev_presume(struct prof_dev *dev, const struct interval *interval)
{
	if (to_device(dev)->intervals.tracker)
		tracker_presume(to_device(dev)->intervals.tracker, interval);
}

static const struct stored_event *in_file(const struct prof_dev *dev, const char *name)
{
	const struct stored_event *event =
		dev->machine->stored ? stored_find(dev->machine->stored, name) : NULL;

	return event && event->format ? event : NULL;
}

int prof_dev_cpus_end(const struct prof_dev *dev)
{
	return dev->machine->stored ? cpus_end(dev->machine->stored->cpus) : cpus_possible_end();
}

bool prof_dev_has_intervals(const struct prof_dev *dev)
{
	return in_file(dev, INTERVAL_EVENT) || to_device((struct prof_dev *)dev)->intervals.waits;
}

static int take_stored(struct prof_dev *dev, enum interval_use use, struct error *err)
{
	struct device_intervals *intervals = &to_device(dev)->intervals;

	intervals->use = use;
	/* A recording keeps their stacks, whatever this profiler needs. */
	if (dev->options->recording)
		machine_want_stacks(dev->machine, dev->options->callchain.inlines);
	return prof_dev_add_tracepoint(dev, INTERVAL_EVENT, NULL, &intervals->event, err);
}

int prof_dev_pair_intervals(struct prof_dev *dev, struct event **event, struct error *err)
{
	int r;

	if (dev->is_source)
		return error_usage(err,
				   "%s has intervals, which only the outermost profiler can pair",
				   dev->machine->stored->path);
	r = dev->machine->stored ? take_stored(dev, INTERVALS_AS_PAIRS, err) : 0;
	*event = to_device(dev)->intervals.event;
	return r;
}

static bool has_stacks(const struct stored_event *stored)
{
	return stored->stack.kernel || stored->stack.user != UNWIND_NONE;
}

/* Whether its sched_switch fired only in the target's threads, which is as they leave a CPU. */
static bool lacks_switches_in(struct prof_dev *dev, const struct stored_event *switches)
{
	static const char *const ask_for_them[] = { "rundelay", "multi-trace", "oncpu", "why",
						    "record" };
	const struct replay *replay = to_device(dev)->context->replay;
	enum target_kind kind = replay_input(replay)->target.kind;

	if (kind != TARGET_TASKS)
		return kind == TARGET_CGROUPS;
	for (size_t i = 0; i < ARRAY_SIZE(ask_for_them); i++)
		if (replay_had_device(replay, switches->device, ask_for_them[i], &(u64){ 0 }))
			return false;
	return !switches->all_tasks;
}

int prof_dev_check_switches(struct prof_dev *dev, struct error *err)
{
	const struct stored_event *switches = in_file(dev, SCHED_SWITCH);
	struct device_intervals *intervals = &to_device(dev)->intervals;
	bool lacks = switches && lacks_switches_in(dev, switches);

	if (dev->target->kind == TARGET_CGROUPS ||
	    (intervals->only_runs && dev->options->target.cgroups))
		return error_usage(err,
				   "a cgroup's events miss the wake-ups of its tasks and the "
				   "switches to them; choose the tasks with -p%s",
				   lacks		? "" :
				   intervals->only_runs ? " instead" :
							  " or --filter instead");
	intervals->one_sided = lacks || (switches && switches->filter);
	if (lacks)
		output_gap(
			dev->output,
			"%s lacks the switches from other tasks to its target, so the runs that "
			"these began are left out, and the waits before them; record " SCHED_SWITCH
			" on the whole machine, as perf sched record does without -G",
			stored_path(dev->machine->stored));
	return 0;
}

/* Does nothing if the file lacks it. */
static int track_stored(struct prof_dev *dev, const char *name, struct error *err)
{
	const struct stored_event *stored = in_file(dev, name);
	const struct device_intervals *intervals = &to_device(dev)->intervals;
	struct event *event;
	int r = stored ? prof_dev_add_tracepoint(dev, name, NULL, &event, err) : 0;

	if (r < 0 || !stored)
		return r;
	prof_dev_track(dev, event);
	if (intervals->unrelated)
		event_watch_all_tasks(event);
	if (!streq(name, SCHED_SWITCH) || !has_stacks(stored) || intervals->only_runs)
		event_drop_stack(event);
	else
		r = callchain_configure(event, &dev->options->callchain, &every_stack, err);
	/* A thread's last switch comes after it has left the target. */
	if (streq(name, SCHED_SWITCH) &&
	    replay_input(to_device(dev)->context->replay)->target.kind != TARGET_TASKS)
		event_watch_all_tasks(event);
	else if (streq(name, SCHED_SWITCH))
		sched_watch_switch_in(event);
	return r;
}

/* Only sched_waking always fires in the waker. */
static int track_stored_tracepoints(struct prof_dev *dev, struct error *err)
{
	struct device_intervals *intervals = &to_device(dev)->intervals;
	int r = prof_dev_check_switches(dev, err);

	intervals->unrelated &= !intervals->one_sided;
	r = r ?: track_stored(dev, SCHED_SWITCH, err);
	if (r == 0 && dev->target->on_exec)
		r = track_stored(dev, SCHED_EXEC, err);
	if (r < 0 || intervals->only_runs)
		return r;
	return track_stored(dev, in_file(dev, SCHED_WAKING) ? SCHED_WAKING : SCHED_WAKEUP, err) ?:
		       track_stored(dev, SCHED_WAKEUP_NEW, err);
}

static const struct stored_event *find_switch_records(const struct stored *file)
{
	vec_for_each(event, &file->events)
		if ((*event)->kind == EVENT_SAMPLED && (*event)->sampling.switches)
			return *event;
	return NULL;
}

static bool sees_part_of_threads(struct prof_dev *dev)
{
	const struct replay *replay = to_device(dev)->context->replay;

	if (!replay)
		return false; /* a live run watches tasks on every CPU */
	return dev->options->target.cpus || dev->options->target.cgroups ||
	       replay_input(replay)->target.chosen;
}

int prof_dev_watch_switches(struct prof_dev *dev, const struct switch_request *request,
			    struct error *err)
{
	const struct stored *file = dev->machine->stored;
	const struct stored_event *records = file ? find_switch_records(file) : NULL;
	struct sampling sampling = records ? records->sampling : request->sampling;
	int r;

	to_device(dev)->intervals.only_runs = request->only_runs;
	if (!request->only_runs && sees_part_of_threads(dev)) {
		output_gap(dev->output,
			   "time off the CPU is left out, since it cannot be told from "
			   "time on other CPUs or in other cgroups; choose only tasks to have it");
		error_set(err, STATUS_USAGE, "some switches are not seen");
		return -ENOENT;
	}
	if (prof_dev_has_intervals(dev))
		return take_stored(dev, INTERVALS_OF_TARGET, err);
	if (file && !records)
		return in_file(dev, SCHED_SWITCH) ?
			       track_stored_tracepoints(dev, err) :
			       stored_lacks(file, "switch records, intervals or " SCHED_SWITCH,
					    err);
	sampling.counter = NULL;
	sampling.switches_count = request->sampling.switches_count;
	r = prof_dev_add_sampled(dev, request->name, &sampling, err);
	if (r < 0)
		return r;
	prof_dev_track(dev, *vec_last(&dev->events));
	if (records && !has_stacks(records))
		event_drop_stack(*vec_last(&dev->events));
	if (request->only_runs && dev->target->on_exec && (!file || in_file(dev, SCHED_EXEC))) {
		/* A launched command is already running when it comes into view. */
		r = prof_dev_add_events(dev, SCHED_EXEC, 0, err);
		if (r == 0)
			prof_dev_track(dev, *vec_last(&dev->events));
	}
	return r;
}

static int add_ticks(struct prof_dev *dev, const struct sampling *sampling, bool all_tasks,
		     struct wait_request *request, struct error *err)
{
	int r = prof_dev_add_sampled(dev, "cpu-clock", sampling, err);

	if (r < 0)
		return r;
	request->ticks = *vec_last(&dev->events);
	if (all_tasks)
		event_watch_all_tasks(request->ticks);
	return callchain_configure(request->ticks, &dev->options->callchain, &every_stack, err);
}

static int watch_live_waits(struct prof_dev *dev, struct wait_request *request, struct error *err)
{
	struct device *device = to_device(dev);
	struct sampling ticks = { .frequency_hz = request->frequency_hz };
	int r = device_load_causes(device, request->causes->arguments, err);

	if (r < 0)
		return r;
	bpf_waits_ticks(device->intervals.waits, &ticks);
	r = add_ticks(dev, &ticks, true, request, err);
	device->intervals.ticks = request->ticks;
	return r;
}

static int add_stored_ticks(struct prof_dev *dev, struct wait_request *request, struct error *err)
{
	bool whole = replay_is_whole(to_device(dev)->context->replay);

	vec_for_each(each, &dev->machine->stored->events) {
		const struct stored_event *stored = *each;
		struct sampling sampling = stored->sampling;

		if (!stored->counter || !sampling.frequency_hz || sampling.switches ||
		    sampling.type != PERF_TYPE_SOFTWARE ||
		    sampling.config > PERF_COUNT_SW_TASK_CLOCK)
			continue;
		sampling.counter = stored->counter;
		/* BPF chose them, and knew better than the records of births and exits do. */
		return add_ticks(dev, &sampling,
				 whole && request->knows_causes && stored->all_tasks, request, err);
	}
	return 0;
}

static int check_tracepoints(const struct prof_dev *dev, struct error *err)
{
	const char *switches = in_file(dev, SCHED_SWITCH) ? NULL : SCHED_SWITCH;
	const char *wakes =
		in_file(dev, SCHED_WAKING) || in_file(dev, SCHED_WAKEUP) ? NULL : SCHED_WAKING;
	__autofree char *missing =
		xasprintf("the intervals that why --export records, or else %s%s%s", switches ?: "",
			  switches && wakes ? " and " : "", wakes ?: "");

	return switches || wakes ? stored_lacks(dev->machine->stored, missing, err) : 0;
}

int prof_dev_watch_waits(struct prof_dev *dev, struct wait_request *request, struct error *err)
{
	struct device *device = to_device(dev);
	struct device_intervals *intervals = &device->intervals;
	int r;

	machine_want_stacks(dev->machine, dev->options->callchain.inlines);
	request->knows_causes = !dev->machine->stored || prof_dev_has_intervals(dev);
	intervals->use = INTERVALS_WITH_WAKERS;
	if (!dev->machine->stored)
		return watch_live_waits(dev, request, err);
	if (request->knows_causes) {
		r = take_stored(dev, INTERVALS_WITH_WAKERS, err);
		r = r	  ?:
			    callchain_configure(intervals->event, &dev->options->callchain,
						&every_stack, err);
	} else {
		intervals->unrelated =
			replay_input(device->context->replay)->target.kind != TARGET_TASKS;
		r = check_tracepoints(dev, err) ?: track_stored_tracepoints(dev, err);
	}
	return r ?: add_stored_ticks(dev, request, err);
}

static bool read_reclaims(void *waits, u64 id, struct writer *answer)
{
	writer_u64(answer, bpf_waits_counts(waits).reclaims);
	return true;
}

u64 prof_dev_reclaims(struct prof_dev *dev)
{
	static const struct fact fact = { "memory-reclaims", .lasting = true,
					  .bytes = read_reclaims };
	struct device *device = to_device(dev);

	if (device->context->replay && !replay_is_whole(device->context->replay))
		return 0;
	return strtoull(facts_bytes(dev->machine->facts, &fact, device->intervals.waits, 0, NULL) ?:
				"0",
			NULL, 10);
}

void device_start_tracker(struct device *device)
{
	const struct device_intervals *intervals = &device->intervals;
	struct prof_dev *dev = &device->dev;

	if (!intervals->tracker)
		return;
	tracker_start(intervals->tracker,
		      &(struct tracker_config){
			      .machine = dev->machine,
			      .nr_cpus = prof_dev_cpus_end(dev),
			      .members = prof_dev_by_thread(dev) ? device_members(device) : NULL,
			      .unrelated = intervals->unrelated,
			      .only_runs = intervals->only_runs,
			      .one_sided = intervals->one_sided,
			      .launched = dev->target->on_exec,
			      .start_ns = prof_dev_now(dev),
			      .emit = pass_on,
			      .arg = device,
		      });
	device->tracker = intervals->tracker;
}

static void record_sleeper(void *recorder, const struct interval *interval)
{
	if (interval->stack)
		recorder_add_interval(recorder, interval);
}

void device_record_sleepers(struct device *device)
{
	if (device->tracker)
		tracker_list(device->tracker, record_sleeper, device->context->recorder);
}

static void report_gaps(struct device *device)
{
	struct tracker_counts counts = tracker_counts(device->tracker);
	struct output *output = device->dev.output;

	if (counts.refused)
		output_gap(output,
			   "some threads are left out, since there is room for %d at a time",
			   TRACKER_MAX_THREADS);
	/* Some kernels omit one in thousands. A plan counts what it could not pair by itself. */
	if (!device->dev.plan && !device->intervals.one_sided && counts.switches &&
	    counts.missed > counts.switches / 100)
		output_gap(output,
			   "%" PRIu64 " switches are missing, and with them the time around each; "
			   "record " SCHED_SWITCH " on the whole machine, without a filter",
			   counts.missed);
}

void device_flush_tracker(struct device *device)
{
	bool last = device->closed;

	if (last && device->intervals.ticks)
		device_check_ticks(device);
	if (!device->tracker)
		return;
	tracker_flush(device->tracker, prof_dev_now(&device->dev), last ? END_STOP : END_PENDING);
	if (last)
		report_gaps(device);
}

void device_free_intervals(struct device *device)
{
	tracker_free(device->intervals.tracker);
	bpf_waits_free(device->intervals.waits);
	events_free(&device->intervals.own);
}
