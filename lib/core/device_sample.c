// SPDX-License-Identifier: GPL-2.0-only
/* The path of a sample through a device: filter, stack, plan, profiler or parent, exec=, -N. */
#include "core/device_private.h"

#include "aggregate/ring_engine.h"
#include "base/spool.h"
#include "core/device_trace.h"
#include "core/perfeval.h"
#include "core/push.h"
#include "event/python_probes.h"
#include "event/trace_flags.h"
#include "stack/script.h"

u64 prof_dev_now(struct prof_dev *dev)
{
	struct device *device = to_device(dev);

	return event_clock_at(&device->context->clock, device->stopped_ns ?: monotonic_ns());
}

void prof_dev_stop(struct prof_dev *dev, const char *reason)
{
	context_stop(to_device(dev)->context, reason);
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

/* Gives the sample to the profiler or, from a source, to its parent. */
static void deliver(struct device *device, const struct sample *sample)
{
	struct prof_dev *dev = &device->dev;

	if (unlikely(device->state != DEVICE_ACTIVE))
		return;
	if (device->parent)
		deliver(device->parent, sample);
	else if (dev->monitor->sample)
		dev->monitor->sample(dev, sample);

	if (unlikely(sample->event->sampling.switches)) {
		device->switches += sample->event->sampling.switches_count;
		return;
	}
	if (unlikely(++device->delivered == (u64)dev->options->max_events)) {
		device->state = DEVICE_EXIT;
		device->finished = "max-events";
	}
}

static void resolve_stack(struct context *context, struct sample *sample)
{
	bool cut;

	sample->stack = callchain_resolve(context->machine, sample, &cut);
	context->nr_stacks++;
	context->nr_cut_stacks += cut;
}

/* Whether kscope's own writing caused it. Switches stay, or a CPU's history would have holes. */
static bool is_echo(const struct prof_dev *dev, const struct sample *sample)
{
	return sample->tid == spool_tid(dev->output->results.spool) && sample->record &&
	       !sample_in_interrupt(sample) && !skip_prefix(sample->event->full_name, "sched:");
}

static void send_sample(struct device *device, const struct sample *sample)
{
	push_sample(device->push, sample, prof_dev_stamp(&device->dev, sample),
		    sample->pulled ? sample->sent_wall_ns :
				     event_clock_wall(&device->context->clock, sample->time_ns));
}

static void take_sample(void *arg, struct sample *sample, bool unfiltered)
{
	struct device *device = arg;
	struct prof_dev *dev = &device->dev;
	struct event *event = sample->event;
	struct expr_value value;

	if (unlikely(device->state != DEVICE_ACTIVE))
		return;
	if (unlikely(device->python) && python_probes_take(device->python, sample))
		return;
	if (dev->monitor->flags & MONITOR_ECHOES && unlikely(is_echo(dev, sample)))
		return;
	sample->origin = dev;
	if (unlikely(device->perfeval))
		perfeval_count(device->perfeval, sample);
	if (unfiltered && (!prof_dev_eval(dev, event->filter, sample, &value) || !value.number))
		return;
	if (unlikely(dev->monitor->keep) && !dev->monitor->keep(dev, sample))
		return;

	if (unlikely(event->pushed))
		send_sample(device, sample);
	if (unlikely(sample->chain) && event_has_stack(event))
		resolve_stack(device->context, sample);
	if (device->ring_engine) {
		ring_engine_add(device->ring_engine, sample, 1);
		if (unlikely(dev->output->verbosity >= VERBOSE_EVENTS))
			prof_dev_print_event(dev, sample);
	}
	deliver(device, sample);
	if (unlikely(event->exec)) {
		prof_dev_eval(dev, event->exec, sample, &value);
		writer_flush_if_full(dev->output->text);
	}
}

static void take_count(void *arg, const struct sample *sample, u64 hits)
{
	struct device *device = arg;

	ring_engine_add(device->ring_engine, sample, hits);
}

static void take_loss(void *arg, const struct loss *loss)
{
	struct device *device = arg;

	if (device->state == DEVICE_ACTIVE && device->ring_engine)
		ring_engine_lose(device->ring_engine, loss);
	if (device->state == DEVICE_ACTIVE)
		prof_dev_trace_loss(&device->dev, loss);
	if (device->push)
		push_loss(device->push, loss, device_lost_upstream(device));
	if (device->python)
		script_stacks_forget_all(device->dev.machine->scripts);
	for (; device; device = device->parent)
		if (device->state == DEVICE_ACTIVE && device->dev.monitor->lost)
			device->dev.monitor->lost(&device->dev, loss);
}

static void take_exit(void *arg, pid_t tid, u64 time_ns)
{
	struct device *device = arg;

	if (device->state == DEVICE_ACTIVE && device->ring_engine)
		ring_engine_exit(device->ring_engine, tid, time_ns);
}

struct capture_hooks device_capture_hooks(struct device *device)
{
	return (struct capture_hooks){ take_sample, take_count, take_loss, take_exit, device };
}
