// SPDX-License-Identifier: GPL-2.0-only
/* Takes a live device's intervals from the programs that time waits, where those will do. */
#include <inttypes.h>

#include <kscope/sampling.h>
#include "core/device_private.h"
#include "perf/sampling.h"
#include "sched/interval_event.h"
#include "sched/waits_hit.h"
#include "source/live/waits.h"

/* Leaves the device as it was if that fails. */
static int load(struct device *device, struct bpf_waits_request *request, struct event *event,
		struct error *err)
{
	struct prof_dev *dev = &device->dev;
	const struct common_options *options = dev->options;
	int r = callchain_configure(event, &options->callchain, &every_stack, err);

	request->event = event;
	request->ring_bytes = waits_ring_bytes(device->context, &event->stack,
					       options->mmap_pages * getpagesize());
	r = r ?: bpf_waits_open(dev->machine, dev->target, request, &device->intervals.waits, err);
	if (r < 0)
		return r;
	/* The programs have no other, and two clocks drift apart. */
	if (!options->tsc && !options->kvmclock)
		event_clock_use_monotonic(&device->context->clock);
	machine_want_stacks(dev->machine, options->callchain.inlines);
	device->intervals.event = event;
	return 0;
}

static struct event *new_plain_event(struct device *device)
{
	return sampled_event_new(INTERVAL_EVENT, &(struct sampling){}, device->dev.machine,
				 &device->intervals.own);
}

int device_load_causes(struct device *device, const u8 *arguments, struct error *err)
{
	struct bpf_waits_request request = {
		.settings = { .causes = true, .sleeps = SCHED_STATE_SLEEPS },
		.wakeups = true,
		.arguments = arguments,
	};

	return load(device, &request, new_plain_event(device), err);
}

/* The programs' intervals come late, and no event comes with them. NULL if that does no harm. */
static const char *why_events(const struct device *device)
{
	const struct prof_dev *dev = &device->dev;

	if (dev->options->engine == ENGINE_RING)
		return "the ring engine was asked for";
	if (dev->options->target.cpus || dev->target->ptrace)
		return "-C and --ptrace choose where perf events are opened";
	return device_why_every_hit(device);
}

/* They are listed so that they can be printed, and never opened. */
static int list_outliers_events(struct device *device, struct error *err)
{
	struct event_parser parser = { device->dev.machine };

	return events_parse(&parser, WAITS_EVENTS, 0, &device->listed, err) ?:
		       waits_hit_check(device->listed.at, err);
}

/* For a profiler that can do without them. */
static bool try_to_load(struct device *device, struct bpf_waits_request *request,
			struct event *event)
{
	bool shows = request->settings.than_ns || request->settings.lower_ns;
	const char *why_not = why_events(device);
	__autoerror struct error err = {};

	if (!why_not && ((shows && list_outliers_events(device, &err) < 0) ||
			 load(device, request, event, &err) < 0))
		why_not = err.text;
	if (why_not)
		output_notice(device->dev.output, "waits are timed by events: %s", why_not);
	else
		output_notice(device->dev.output, "waits are timed in BPF");
	return !why_not;
}

static bool has_live_tasks(const struct prof_dev *dev)
{
	return !dev->machine->stored && prof_dev_by_thread(dev);
}

bool prof_dev_time_switches(struct prof_dev *dev, struct event *ticks)
{
	struct device *device = to_device(dev);
	struct bpf_waits_request request = {
		.settings = { .sleeps = SCHED_STATE_SLEEPS, .runnable = true },
	};

	if (!has_live_tasks(dev) || !try_to_load(device, &request, new_plain_event(device)))
		return false;
	device->intervals.use = INTERVALS_OF_TARGET;
	bpf_waits_ticks(device->intervals.waits, &ticks->sampling);
	event_watch_all_tasks(ticks);
	device->intervals.ticks = ticks;
	return true;
}

bool prof_dev_time_waits(struct prof_dev *dev, const struct waits_wanted *wanted)
{
	struct device *device = to_device(dev);
	struct plan_pairing *pairing = &dev->plan->pairing;
	struct bpf_waits_request request = {
		.settings = { .sleeps = wanted->sleeps,
			      .runnable = wanted->runnable,
			      .waker_stacks =
				      wanted->waker_stacks && !dev->options->callchain.no_kernel,
			      .than_ns = pairing->than_ns,
			      .lower_ns = pairing->lower_ns },
		.wakeups = true,
	};

	if (!has_live_tasks(dev) || device->listed.len ||
	    !try_to_load(device, &request,
			 interval_event_new(dev->machine, &device->intervals.own)))
		return false;
	if (device->intervals.event->taken)
		output_notice(dev->output, "user stacks are taken in BPF");
	vec_push(&dev->events, device->intervals.event);
	device->intervals.use = INTERVALS_AS_PAIRS;
	/* The programs find the outliers, and the plan only counts. */
	pairing->than_ns = pairing->lower_ns = 0;
	return true;
}

int device_open_waits(struct device *device, struct error *err)
{
	const struct waits_request request = {
		.waits = device->intervals.waits,
		.origin = &device->dev,
		.ring_bytes = device->dev.options->mmap_pages * getpagesize(),
		.sink = device_sink(device),
		.at_reports = device->intervals.use != INTERVALS_WITH_WAKERS,
		.plan = device->dev.plan,
		.outliers_events = device->listed.at,
	};
	struct source *source;
	int r = waits_source_open(device->context, &request, &source, err);

	if (r == 0)
		vec_push(&device->sources, source);
	return r;
}

/* The kernel drops a tick that would run one BPF program inside another, and counts it nowhere. */
void device_check_ticks(struct device *device)
{
	const struct sampling *sampling = &device->intervals.ticks->sampling;
	u64 due = device->intervals.ran_ns / (NSEC_PER_SEC / sampling->frequency_hz);
	u64 missing = due - MIN(due, device->delivered), beyond = missing - MIN(missing, due / 20);

	/* Chance may account for four standard deviations, on top of a twentieth. */
	if (!beyond || beyond / 4 <= due / beyond * 4 || sampling->exclude_user ||
	    sampling->exclude_kernel || device_lost(device))
		return;
	context_gap(
		device->context,
		"%" PRIu64 "%% of the time on a CPU has no samples: the kernel takes none in BPF "
		"programs, in bpf() or with interrupts off, nor while a hypervisor has the CPU; "
		"record --user-callchain=dwarf,32000 samples the first two",
		100 * missing / due);
}
