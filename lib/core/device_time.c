// SPDX-License-Identifier: GPL-2.0-only
/*
 * When a device's ticks come: from timers, or in a replay from the file. One that was recorded with
 * the same profiler and period gets the very ticks that it had. Any other gets them at exact multiples of its period.
 */
#include "core/device_private.h"

#include "base/signals.h"
#include "source/recording/recorder.h"
#include "source/replay/replay.h"

#define DRAIN_NS (100 * NSEC_PER_MSEC)
/* While there are stacks to name: a program may be deleted moments after it has run. */
#define BUSY_DRAIN_NS (10 * NSEC_PER_MSEC)
/* Up to this rate, waking so often would cost more than the samples, and brief programs have few. */
#define SPARSE_HZ 50
/* If a file has no samples for more periods than this, they become one interval. */
#define IDLE_PERIODS_MAX 100000
#define TICKS_PER_CHECK 1024

u64 device_period_ns(const struct device *device)
{
	return device->slice ? device->slice_ns : device->dev.options->interval_ns;
}

u64 prof_dev_now(struct prof_dev *dev)
{
	struct device *device = to_device(dev);

	return device->stopped ? device->stopped_ns : event_clock_now(&device->context->clock);
}

u64 prof_dev_wall_time(struct prof_dev *dev, u64 time_ns)
{
	return event_clock_wall(&to_device(dev)->context->clock, time_ns);
}

static void take(struct device *device, const struct tick *tick)
{
	struct recorder *recorder = device->context->recorder;

	device_take_tick(device, tick);
	if (recorder && (tick->kind != TICK_DRAINED || device->dev.monitor->drained))
		recorder_add_tick(recorder, tick);
}

void device_fire(struct device *device, struct tick tick)
{
	struct context *context = device->context;

	/* A marker follows its TICK_BREAK at once, with no samples in between. */
	if (tick.kind != TICK_MARKER)
		context_drain(context);
	tick.device = device->number;
	tick.time_ns = event_clock_hold(&context->clock);
	take(device, &tick);
	event_clock_release(&context->clock);
}

static void interval_fired(struct timer *timer, u64 periods)
{
	struct device *device = container_of(timer, struct device, interval);
	u64 deadline_ns = device->context->deadline_ns;

	/* When the run ends with an interval, the last report takes all of it. */
	if (!deadline_ns || monotonic_ns() < deadline_ns)
		device_fire(device, (struct tick){ TICK_INTERVAL, .number = periods });
}

static bool samples_sparsely(const struct prof_dev *dev)
{
	vec_for_each(event, &dev->events)
		if (!(*event)->sampling.frequency_hz || (*event)->sampling.frequency_hz > SPARSE_HZ)
			return false;
	return dev->events.len;
}

static void pace_drain(struct device *device)
{
	u64 newest_ns = device->context->order.newest_ns;
	bool busy = device->dev.machine->stacks && newest_ns != device->paced_ns &&
		    !samples_sparsely(&device->dev);
	u64 period_ns = busy ? BUSY_DRAIN_NS : DRAIN_NS;

	device->paced_ns = newest_ns;
	if (period_ns != device->drain_ns)
		timer_start(&device->drain, device->drain_ns = period_ns);
}

static void drain_fired(struct timer *timer, u64 periods)
{
	struct device *device = container_of(timer, struct device, drain);

	device_fire(device, (struct tick){ TICK_DRAINED, .number = prof_dev_now(&device->dev) });
	pace_drain(device);
}

int device_open_timers(struct device *device, struct error *err)
{
	struct context *context = device->context;
	int r = timer_open(&device->drain, &context->loop, drain_fired, err);
	u64 period_ns;

	device->has_recorded_ticks = context->replay &&
				     replay_had_device(context->replay, device->number,
						       device->dev.monitor->name, &period_ns) &&
				     period_ns == device_period_ns(device);
	if (r == 0 && device->dev.options->interval_ns)
		r = timer_open(&device->interval, &context->loop, interval_fired, err);
	return r;
}

void device_start_interval(struct device *device)
{
	device->slice_index = 0;
	if (device->context->replay)
		device->interval_began_ns = prof_dev_now(&device->dev);
	else
		timer_start(&device->interval, device_period_ns(device));
}

void device_start_timers(struct device *device)
{
	const struct prof_dev *dev = &device->dev;
	/* Rows wait for their report anyway, but a mapped file has to be opened soon. */
	bool prompt = !dev->plan || dev->output->shared || dev->options->max_events ||
		      dev->machine->stacks;

	device_start_interval(device);
	device->lost_told_at_ns = device->drained_ns = prof_dev_now(&device->dev);
	device->paced_ns = UINT64_MAX;
	if (prompt && (device->capture || (device->engine && engine_sends(device->engine))))
		pace_drain(device);
}

struct due {
	struct device *device;
	enum tick_kind kind;
	u64 time_ns;
};

static void offer(struct due *first, struct device *device, enum tick_kind kind, u64 last_ns,
		  u64 period_ns)
{
	if (period_ns < UINT64_MAX - last_ns && last_ns + period_ns < first->time_ns)
		*first = (struct due){ device, kind, last_ns + period_ns };
}

static void find_first_due(struct device *device, struct due *first)
{
	if (device->interval.watch.loop && !device->has_recorded_ticks)
		offer(first, device, TICK_INTERVAL, device->interval_began_ns,
		      device_period_ns(device));
	if (device->drain.watch.loop && !device->has_recorded_ticks && device->dev.monitor->drained)
		offer(first, device, TICK_DRAINED, device->drained_ns, DRAIN_NS);
	vec_for_each(child, &device->children)
		find_first_due(*child, first);
}

u64 device_pass_time(struct device *root, u64 now_ns)
{
	struct event_clock *clock = &root->context->clock;

	for (unsigned int fired = 1;; fired++) {
		struct due due = { .time_ns = UINT64_MAX };
		u64 period_ns, late;

		if (fired % TICKS_PER_CHECK == 0 && ending_signal_came())
			return UINT64_MAX;
		find_first_due(root, &due);
		if (!due.device || due.time_ns > now_ns || root->state != DEVICE_ACTIVE)
			return due.time_ns > now_ns ? due.time_ns : UINT64_MAX;
		period_ns = due.kind == TICK_INTERVAL ? device_period_ns(due.device) : DRAIN_NS;
		late = (now_ns - due.time_ns) / period_ns;
		late = late > IDLE_PERIODS_MAX ? late : 0;
		due.time_ns += late * period_ns;
		clock->held_ns = MAX(clock->held_ns, due.time_ns);
		*(due.kind == TICK_INTERVAL ? &due.device->interval_began_ns :
					      &due.device->drained_ns) = due.time_ns;
		device_fire(due.device,
			    (struct tick){ due.kind, .number = due.kind == TICK_INTERVAL ?
								       1 + late :
								       due.time_ns });
	}
}

void device_replay_tick(struct device *device, const struct tick *tick)
{
	bool is_timer = tick->kind == TICK_INTERVAL || tick->kind == TICK_DRAINED;

	if (device->state != DEVICE_ACTIVE)
		return;
	if (!is_timer || (tick->device == device->number && device->has_recorded_ticks))
		take(device, tick);
	else
		vec_for_each(child, &device->children)
			device_replay_tick(*child, tick);
}
