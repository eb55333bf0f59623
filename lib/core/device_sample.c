// SPDX-License-Identifier: GPL-2.0-only
/* The path of a sample through a device: filter, stack, plan, profiler or parent, exec=, -N. */
#include "core/device_private.h"

#include "base/spool.h"
#include "sched/interval_event.h"
#include "sched/tracker.h"
#include "source/live/perfeval.h"
#include "source/recording/recorder.h"
#include "stream/push.h"
#include "probe/probe_gate.h"
#include "probe/python_probes.h"
#include "event/trace_flags.h"
#include "perf/callchain.h"
#include "stack/stacks.h"

void prof_dev_stop(struct prof_dev *dev, const char *reason)
{
	context_stop(to_device(dev)->context, reason);
}

void prof_dev_live_gap(struct prof_dev *dev, const char *format, ...)
{
	__cleanup(writer_free) struct writer text = {};
	va_list args;

	va_start(args, format);
	writer_vprintf(&text, format, args);
	va_end(args);
	context_gap(to_device(dev)->context, "%s", writer_text(&text));
}

u64 prof_dev_stamp(struct prof_dev *dev, const struct sample *sample)
{
	return sample->pulled ? sample->sent_stamp :
				event_clock_stamp(&to_device(dev)->context->clock, sample->time_ns);
}

void prof_dev_fail(struct prof_dev *dev, struct error *err)
{
	context_fail(to_device(dev)->context, err);
}

bool prof_dev_eval(struct prof_dev *dev, struct expr *expr, const struct sample *sample,
		   struct expr_value *value)
{
	struct device *device = to_device(dev);

	if (likely(expr_eval(expr, &sample->input, value) >= 0))
		return true;
	if (!device->faults++)
		device->first_fault = xasprintf("%s in %s", expr_fault(expr), expr_text(expr));
	return false;
}

static void deliver(struct device *device, const struct sample *sample, bool used);

void device_hand_over(struct device *source, struct handed handed)
{
	const struct context *context = source->context;

	/* A slow pair's start is handed over when it ends: too late for a parent that needs order. */
	if (source->parent->dev.monitor->flags & MONITOR_ORDERED && source->dev.picks_events &&
	    handed.sample->time_ns < context->order.newest_ns)
		return;
	source->handed = handed;
	deliver(source->parent, handed.sample, true);
	source->handed = (struct handed){};
}

/* Ticks and records that only serve a profiler's own bookkeeping do not go to its parent. */
static bool is_for_parent(const struct device *source, const struct sample *sample)
{
	const struct prof_dev *origin = sample->origin;

	if (source->narrow.cpus && !cpus_have(source->narrow.cpus, sample->cpu))
		return false;
	return origin != &source->dev || sample->event->format || origin->monitor->print;
}

/* Returns whether the sample counts for -N. */
static bool deliver_to_source(struct device *source, const struct sample *sample, bool used)
{
	struct prof_dev *dev = &source->dev;

	if (dev->picks_events) {
		if (dev->monitor->sample)
			dev->monitor->sample(dev, sample);
		return true;
	}
	used = used && is_for_parent(source, sample);
	if (used)
		device_hand_over(source, (struct handed){ sample });
	/* A profiler with no `report` hook would only print the sample, so it is not called. */
	if (dev->monitor->sample && dev->monitor->report) {
		source->muted = true;
		dev->monitor->sample(dev, sample);
		source->muted = false;
	}
	return used;
}

/* A sample is not @used if the device's plan had nothing to do with it. */
static void deliver(struct device *device, const struct sample *sample, bool used)
{
	struct prof_dev *dev = &device->dev;

	if (unlikely(device->state != DEVICE_ACTIVE))
		return;
	if (unlikely(device->parent)) {
		if (!deliver_to_source(device, sample, used))
			return;
	} else if (dev->monitor->sample) {
		dev->monitor->sample(dev, sample);
	}

	if (unlikely(sample->event->sampling.switches)) {
		device->switches += sample->event->sampling.switches_count;
		return;
	}
	if (unlikely(++device->delivered == (u64)dev->options->max_events)) {
		device->state = DEVICE_EXIT;
		device->finished = "max-events";
	}
}

static bool is_partial(const struct stack_request *request)
{
	return !request->kernel || request->user == UNWIND_NONE || request->max_frames;
}

static void resolve_stack(struct machine *machine, struct sample *sample)
{
	if (!event_has_stack(sample->event)) {
		sample->stack = NO_STACK;
		return;
	}
	if (!sample->stack_known)
		sample->stack = callchain_resolve(machine, sample);
	/* A file may have more than this run asks for. */
	if (sample->stack_known || (sample->replayed && is_partial(&sample->event->stack)))
		sample->stack =
			stacks_narrow(machine->stacks, sample->stack, &sample->event->stack);
	stacks_count(machine->stacks, sample->stack, 1);
}

/* Whether kscope's own writing caused it. Switches stay, or a CPU's history would have holes. */
static bool is_echo(const struct prof_dev *dev, const struct sample *sample)
{
	return sample->tid == spool_tid(dev->output->results.spool) && sample->record &&
	       !sample_in_interrupt(sample) && !skip_prefix(sample->event->full_name, "sched:");
}

/* What a recording holds has passed these tests already. */
static inline bool is_a_hit(struct device *device, struct sample *sample)
{
	const struct prof_dev *dev = &device->dev;

	/* Events are disabled one by one, so pairs from that time would lack a start or an end. */
	if (unlikely(device->stopped) && dev->plan && dev->plan->pairs && !sample->pulled &&
	    sample->time_ns > device->stopped_ns)
		return false;
	if (unlikely(device->python) && python_probes_take(device->python, sample))
		return false;
	if (unlikely(sample->event->probe) && !probe_gate_take(sample))
		return false;
	return !(dev->monitor->flags & MONITOR_ECHOES) || likely(!is_echo(dev, sample));
}

static void send_sample(struct device *device, const struct sample *sample)
{
	push_sample(device->push, sample, prof_dev_stamp(&device->dev, sample),
		    sample->pulled ? sample->sent_wall_ns :
				     event_clock_wall(&device->context->clock, sample->time_ns));
}

/* The `keep` hook has to see it again in a replay, where other options may keep it. */
static void record_dropped(struct device *device, struct sample *sample)
{
	if (!device->context->recorder)
		return;
	if (!event_has_stack(sample->event))
		sample->stack = NO_STACK;
	else if (sample->chain && !sample->stack_known)
		sample->stack = callchain_resolve(device->dev.machine, sample);
	recorder_add_sample(device->context->recorder, sample);
}

static void take_sample(void *arg, struct sample *sample, bool unfiltered)
{
	struct device *device = arg;
	struct prof_dev *dev = &device->dev;
	struct event *event = sample->event;
	struct expr_value value;
	bool used = true;

	if (unlikely(device->state != DEVICE_ACTIVE))
		return;
	if (!sample->replayed && !is_a_hit(device, sample))
		return;
	sample->origin = dev;
	if (unlikely(device->perfeval))
		perfeval_count(device->perfeval, sample);
	if (unfiltered && (!prof_dev_eval(dev, event->filter, sample, &value) || !value.number))
		return;
	if (unlikely(dev->monitor->keep) && !dev->monitor->keep(dev, sample)) {
		record_dropped(device, sample);
		return;
	}

	if (unlikely(event->pushed))
		send_sample(device, sample);
	if (unlikely(sample->chain))
		resolve_stack(dev->machine, sample);
	if (device->tracker)
		tracker_take(device->tracker, sample);
	if (device->engine) {
		used = device->engine->ops->add(device->engine, sample, 1);
		if (unlikely(dev->output->verbosity >= VERBOSE_EVENTS) && !device->parent)
			prof_dev_print_event(dev, sample);
	}
	deliver(device, sample, used);
	if (unlikely(event->exec)) {
		prof_dev_eval(dev, event->exec, sample, &value);
		writer_flush_if_full(dev->output->text);
	}
	/* A replay records intervals as such. */
	if (unlikely(device->context->recorder) &&
	    !(sample->replayed && streq(event->full_name, INTERVAL_EVENT)))
		recorder_add_sample(device->context->recorder, sample);
}

static void take_count(void *arg, const struct sample *sample, u64 hits)
{
	struct device *device = arg;

	device->engine->ops->add(device->engine, sample, hits);
}

static void take_loss(void *arg, const struct loss *loss)
{
	struct device *device = arg;

	if (device->state == DEVICE_ACTIVE && device->engine && device->engine->ops->lose)
		device->engine->ops->lose(device->engine, loss);
	if (device->state == DEVICE_ACTIVE && device->tracker)
		tracker_lose(device->tracker, loss);
	if (device->state == DEVICE_ACTIVE)
		prof_dev_trace_loss(&device->dev, loss);
	if (device->context->recorder)
		device_record_loss(device, loss, device_lost_upstream(device));
	if (device->push)
		push_loss(device->push, loss, device_lost_upstream(device));
	if (device->python)
		spaces_lose(device->dev.machine->spaces);
	for (; device; device = device->parent)
		if (device->state == DEVICE_ACTIVE && device->dev.monitor->lost)
			device->dev.monitor->lost(&device->dev, loss);
}

static void take_exit(void *arg, pid_t tid, u64 time_ns)
{
	struct device *device = arg;

	if (device->state == DEVICE_ACTIVE && device->engine && device->engine->ops->exit)
		device->engine->ops->exit(device->engine, tid, time_ns);
}

struct sink device_sink(struct device *device)
{
	return (struct sink){ take_sample, take_count,		 take_loss,
			      take_exit,   device_take_interval, device };
}
