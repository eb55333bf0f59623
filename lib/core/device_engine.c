// SPDX-License-Identifier: GPL-2.0-only
/* Chooses a device's engine, and reports the hits that it lost. */
#include "core/device_private.h"

#include <inttypes.h>

#include "source/live/uplink.h"
#include "source/replay/replay.h"
#include "target/comms.h"
#include "probe/probe_guard.h"
#include "stack/stacks.h"

/* Why each hit has to reach user space, or NULL. */
const char *device_why_every_hit(const struct device *device)
{
	const struct prof_dev *dev = &device->dev;
	const struct common_options *options = dev->options;

	if (dev->plan && dev->plan->needs_samples)
		return dev->plan->needs_samples;
	if (options->recording)
		return "a recording holds every hit";
	if (device->children.len || device->parent)
		return "nested profilers are merged in user space";
	if (options->max_events)
		return "-N stops at one event in particular";
	if (dev->output->verbosity >= VERBOSE_EVENTS)
		return "-vv prints every event";
	if (options->perfeval_cpus || options->perfeval_pids.len || options->sampling_limit)
		return "--perfeval-* and --sampling-limit count samples";
	return NULL;
}

static const char *why_samples(const struct device *device)
{
	const struct prof_dev *dev = &device->dev;
	const char *why = device_why_every_hit(device);

	if (!dev->plan)
		return "this profiler looks at every event";
	if (why)
		return why;
	if (dev->options->callchain.python)
		return "--python-callchain follows calls in user space";
	vec_for_each(event, &dev->events)
		if ((*event)->exec)
			return "exec= runs in user space";
	vec_for_each(event, &dev->events)
		if ((*event)->pushed || (*event)->pulled)
			return "push= and pull= carry every hit";
	return NULL;
}

static bool reads_task(const struct expr *expr)
{
	return expr && (expr_reads(expr, EXPR_PID) || expr_reads(expr, EXPR_TID) ||
			expr_reads(expr, EXPR_COMM));
}

/* A counter knows its CPU, and its thread if no other shares it, but not whom a hit is about. */
static bool counters_are_exact(const struct prof_dev *dev)
{
	const struct target *target = dev->target;
	bool tasks = target->kind == TARGET_TASKS, by_task = false;

	if (!dev->plan->countable || dev->plan->by_stack)
		return false;
	vec_for_each(rule, &dev->plan->rules) {
		if ((*rule)->event->weighted ||
		    (tasks && ((*rule)->event->about || (*rule)->event->at_exit)))
			return false;
		vec_for_each(key, &(*rule)->keys)
			by_task |= reads_task(*key);
		vec_for_each(update, &(*rule)->updates)
			by_task |= reads_task(update->expr);
	}
	return !by_task || (tasks && (!target->follow || target->ptrace));
}

static int add_capture(struct device *device, const struct capture_request *request,
		       struct error *err)
{
	int r = capture_open(device->context, request, &device->capture, err);

	if (r == 0)
		vec_push(&device->sources, capture_source(device->capture));
	return r;
}

static void add_ring_engine(struct device *device)
{
	struct prof_dev *dev = &device->dev;
	bool has_members =
		prof_dev_by_thread(dev) && machine_in_initial_pid_namespace(dev->machine);

	if (dev->plan)
		device->engine = engine_on_samples(dev->plan, dev->table,
						   has_members ? device_members(device) : NULL);
}

static int open_capture(struct device *device, bool counting, struct error *err)
{
	struct capture_request request = {
		.events = &device->captured,
		.options = device->dev.options,
		.sink = device_sink(device),
		.counting = counting,
		.whole_cpus = device->intervals.waits && !device->dev.target->ptrace,
		.mappings = device->intervals.waits &&
			    stack_needs_spaces(&device->intervals.event->stack),
		.shows_hits =
			why_samples(device) || pairing_keeps_samples(&device->dev.plan->pairing),
	};
	int r = add_capture(device, &request, err);

	if (r == 0)
		add_ring_engine(device);
	return r;
}

/* Only perf gives the records of mappings, which name user frames and show what a uprobe misses. */
static int track_mappings(struct device *device, struct error *err)
{
	static const event_vec no_events;
	struct capture_request request = {
		.events = &no_events,
		.elsewhere = &device->dev.events,
		.options = device->dev.options,
		.sink = device_sink(device),
	};
	bool probes = false;

	vec_for_each(event, &device->dev.events) {
		request.mappings |= stack_needs_spaces(&(*event)->stack);
		probes |= event_is_uprobe(*event) && device->dev.target->kind == TARGET_TASKS;
	}
	if (!request.mappings && !probes)
		return 0;
	return add_capture(device, &request, err);
}

static int open_bpf(struct device *device, struct error *err)
{
	const char *why_not = why_samples(device);
	struct prof_dev *dev = &device->dev;
	const struct kernel_request request = {
		.plan = dev->plan,
		.table = dev->table,
		.target = dev->target,
		.origin = dev,
		.ring_bytes = dev->options->mmap_pages * getpagesize(),
	};
	int r;

	if (why_not)
		return error_system(err, -EOPNOTSUPP, "%s", why_not);
	r = engine_in_kernel(device->context, &request, &device->engine, err);
	r = r ?: track_mappings(device, err);
	if (r < 0 && device->engine) {
		device->engine->ops->free(device->engine);
		device->engine = NULL;
	}
	return r;
}

const char *device_engine_name(const struct device *device)
{
	if (device->intervals.waits)
		return "bpf";
	if (device->engine)
		return device->engine->ops->name;
	return device->intervals.event && device->intervals.use == INTERVALS_WITH_WAKERS ? "bpf" :
											   "ring";
}

static int open_replay(struct device *device, struct error *err)
{
	const struct prof_dev *dev = &device->dev;
	const struct replay_request request = {
		.device = device->number,
		.events = &device->captured,
		.pairs = (dev->plan && dev->plan->pairs) ||
			 device->intervals.use == INTERVALS_WITH_WAKERS,
		.intervals = device->intervals.use,
		.sink = device_sink(device),
	};
	struct source *source;
	int r = replay_add_source(device->context->replay, &request, &source, err);

	if (r < 0)
		return r;
	vec_push(&device->sources, source);
	add_ring_engine(device);
	return 0;
}

static int open_engine(struct device *device, struct error *err)
{
	struct prof_dev *dev = &device->dev;
	enum engine_choice choice = dev->options->engine;
	int r;

	if (device->context->replay)
		return open_replay(device, err);
	/* The capture's rings make do with what locked memory is left. */
	if (device->intervals.waits)
		return device_open_waits(device, err) ?: open_capture(device, false, err);
	if (choice != ENGINE_BPF && device->captured.len == 1 &&
	    event_only_counts(device->captured.at[0]))
		return open_capture(device, true, err);
	if (choice != ENGINE_BPF && !why_samples(device) && counters_are_exact(dev)) {
		r = open_capture(device, true, err);
		if (r == 0)
			output_notice(dev->output, "using perf counters");
		if (r != -EAGAIN)
			return r;
		output_notice(dev->output, "not using counters: %s", err->text);
	}
	if (choice == ENGINE_BPF || (choice == ENGINE_AUTO && dev->plan)) {
		r = open_bpf(device, err);
		if (r == 0)
			return 0;
		if (choice == ENGINE_BPF) {
			error_prefix(err, "this run needs --engine ring");
			return r;
		}
		output_notice(dev->output, "using the ring engine: %s", err->text);
	}
	if (!device->captured.len && device->children.len)
		return 0;
	return open_capture(device, false, err);
}

static bool names_threads(const struct plan *plan)
{
	vec_for_each(value, &plan->values)
		if (value->op == PLAN_LABEL)
			return true;
	return plan->pairs && plan->pairing.keys == PAIR_BY_THREAD;
}

/* A capture learns names by itself, but only on its own CPUs. */
static bool lacks_names(const struct device *device)
{
	if (device_counts_in_kernel(device) && !names_threads(device->dev.plan))
		return false;
	if (!device->capture)
		return device_counts_in_kernel(device);
	return device->dev.target->chosen && !capture_only_counts(device->capture);
}

int device_open_engine(struct device *device, struct error *err)
{
	struct source *names;
	int r = open_engine(device, err);

	if (r < 0 || !lacks_names(device))
		return r;
	r = uplink_watch_names(device->context, &names, err);
	if (r < 0)
		return r;
	vec_push(&device->sources, names);
	/* An outlier's thread may be gone by the time that it is printed. */
	if (device_counts_in_kernel(device) && pairing_keeps_samples(&device->dev.plan->pairing))
		comms_load_target(device->dev.machine->comms, device->dev.target);
	return 0;
}

static void tell_of_removed_probes(struct device *device)
{
	for (char *text; (text = probe_guard_take_removal(device->dev.machine->guard)); free(text))
		context_gap(device->context, "%s", text);
}

void device_collect(struct device *device)
{
	__autoerror struct error err = {};

	tell_of_removed_probes(device);
	device_tell_sources(device, collect);
	device_flush_tracker(device);
	if (device_counts_in_kernel(device) &&
	    device->engine->ops->collect(device->engine, &err) < 0)
		context_fail(device->context, &err);
}

static struct tally device_tally(const struct device *device)
{
	if (device->engine)
		return *device->engine->tally;
	return (struct tally){ .events = device->delivered + device->switches };
}

void device_end_pairs(struct device *device)
{
	__autoerror struct error err = {};
	struct prof_dev *dev = &device->dev;
	/* After -N, ends may have come that were not looked at. */
	u64 time_ns = device->finished ? 0 : prof_dev_now(dev);

	if (device->engine && dev->plan->pairs &&
	    device->engine->ops->end_pairs(device->engine, time_ns, &err) < 0)
		context_fail(device->context, &err);
}

const struct starts *prof_dev_starts(struct prof_dev *dev)
{
	return to_device(dev)->engine ? to_device(dev)->engine->starts : NULL;
}

u64 prof_dev_births(struct prof_dev *dev)
{
	const struct members *members = device_members(to_device(dev));

	return members ? members->nr_born : 0;
}

struct tally prof_dev_tally(struct prof_dev *dev)
{
	return device_tally(to_device(dev));
}

u64 device_events(const struct device *device)
{
	return device_tally(device).events;
}

/* With @all, also what the sources explain themselves. */
static u64 source_losses(struct device *device, bool all)
{
	u64 lost = 0;

	vec_for_each(source, &device->sources)
		if ((*source)->ops->lost && (all || !(*source)->ops->reports_losses))
			lost += (*source)->ops->lost(*source);
	return lost;
}

u64 device_lost_upstream(struct device *device)
{
	u64 lost = source_losses(device, true);

	device_record_loss(device, NULL, lost);
	return lost;
}

u64 device_lost(struct device *device)
{
	struct tally tally = device_tally(device);

	return device_lost_upstream(device) + tally.missed + tally.overflowed +
	       tally.unpaired[UNPAIRED_REFUSED] + tally.unsent;
}

/* Whether some tracepoint or probe has whole user stacks, from the taker or else from perf's copy. */
static bool has_whole_stacks(const struct device *device, bool taken)
{
	vec_for_each(event, &device->dev.events)
		if ((*event)->format && (*event)->stack.user == UNWIND_DWARF &&
		    (*event)->taken == taken)
			return true;
	return false;
}

void device_warn_of_losses(struct device *device)
{
	struct tally tally = device_tally(device);
	u64 lost = device_lost(device);
	__cleanup(writer_free) struct writer now = {};

	tell_of_removed_probes(device);
	device->lost_told_at_ns = prof_dev_now(&device->dev);
	if (lost == device->lost_told || device->context->replay)
		return;
	write_wall_time(&now, event_clock_wall(&device->context->clock, device->lost_told_at_ns));
	output_warn(device->dev.output, "%s %s: lost %" PRIu64 " events%s", writer_text(&now),
		    device->dev.monitor->name, lost - device->lost_told,
		    tally.overflowed || tally.unpaired[UNPAIRED_REFUSED] ? "; raise --max-keys" :
		    source_losses(device, false) || tally.unsent	 ? "; raise -m" :
									   "");
	device->lost_told = lost;
}

void device_report_losses(struct device *device)
{
	const struct prof_dev *dev = &device->dev;
	struct tally tally = device_tally(device);
	u64 dropped = source_losses(device, false) + tally.unsent,
	    faults = tally.faulted + device->faults;
	const char *name = dev->monitor->name;

	if (dropped && device->context->replay)
		output_gap(dev->output,
			   "%s lacks %" PRIu64
			   " events that were lost to a full ring; record with a larger -m",
			   dev->machine->stored->path, dropped);
	else if (dropped)
		output_gap(
			dev->output,
			"%s lost %" PRIu64
			" events in all to a full ring; raise -m, or add a filter%s",
			name, dropped,
			has_whole_stacks(device, false) ?
				". perf copies each one's user stack (-v says why), which --user-callchain=fp spares" :
				"");
	if (tally.missed)
		output_gap(
			dev->output,
			"%s lost %" PRIu64 " events that fired inside a BPF program; --engine ring "
			"%ssees those%s",
			name, tally.missed,
			has_whole_stacks(device, true) ? "with --user-callchain=dwarf,32000 " : "",
			dev->plan->pairs ?
				". Delays may be too long, since a start whose end was lost can pair with a later one" :
				"");
	if (tally.overflowed)
		output_gap(dev->output,
			   "%s lost %" PRIu64
			   " events to a full table (%zu keys); raise --max-keys, or "
			   "shorten -i",
			   name, tally.overflowed, dev->plan->max_rows);
	if (tally.unpaired[UNPAIRED_REFUSED])
		output_gap(dev->output,
			   "%s lost %" PRIu64
			   " starts because %zu others were pending; raise --max-keys",
			   name, tally.unpaired[UNPAIRED_REFUSED], dev->plan->pairing.max_starts);
	if (tally.unshown)
		output_gap(dev->output,
			   "%s counted %" PRIu64
			   " outliers that it could not print, because the ring was "
			   "full; raise -m, or the threshold",
			   name, tally.unshown);
	if (tally.incomplete)
		output_gap(dev->output,
			   "%s printed %" PRIu64
			   " outliers with a string cut short or a stack missing; "
			   "--engine ring shows them whole",
			   name, tally.incomplete);
	if (faults)
		output_gap(dev->output, "%s: an expression had no value for %" PRIu64 " events: %s",
			   name, faults,
			   tally.fault		       ?:
				   device->first_fault ?:
				   "a division by zero, or an index out of range");
	if (tally.cut)
		output_gap(dev->output,
			   "%s cut the keys of %" PRIu64
			   " events to %d bytes, which may merge rows",
			   name, tally.cut, PLAN_MAX_TEXT);
}
