// SPDX-License-Identifier: GPL-2.0-only
#include "core/device_private.h"

#include <inttypes.h>

#include "source/live/perfeval.h"
#include "source/recording/recorder.h"
#include "stream/push.h"
#include "event/print/printer.h"
#include "probe/probe_gate.h"
#include "probe/python_probes.h"
#include "report/report.h"
#include "cli/cmdline.h"
#include "aggregate/table.h"
#include "aggregate/plan.h"
#include "export/heatmap/heatmap.h"

int device_open(struct device *device, struct error *err)
{
	int r = perfeval_open(device->context, device->dev.options, &device->perfeval, err);

	if (r == 0 && device->context->recorder && !device->parent)
		r = device_record_events(device, err);
	for (size_t i = 0; r == 0 && i < device->children.len; i++)
		r = device_open(device->children.at[i], err);
	if (r == 0)
		r = device_open_timers(device, err);
	if (r == 0)
		r = device_open_engine(device, err);
	if (r == 0)
		r = device_open_streams(device, err);
	if (r == 0)
		device->state = DEVICE_INACTIVE;
	return r;
}

static void enable(struct device *device)
{
	vec_for_each(child, &device->children)
		enable(*child);
	device_tell_sources(device, start);
	if (device_counts_in_kernel(device))
		device->engine->ops->start(device->engine);
	if (device->perfeval)
		perfeval_start(device->perfeval);
	device_start_tracker(device);
	if (device->dev.monitor->start)
		device->dev.monitor->start(&device->dev);
	device_start_timers(device);
	if (device->dev.monitor->flags & MONITOR_SCREEN && !device->parent &&
	    !device->context->replay)
		report_use_screen(device->report);
	device->state = DEVICE_ACTIVE;
}

void device_enable(struct device *device)
{
	struct context *context = device->context;
	const thread_vec *known = context->machine->threads;
	__autovec thread_vec threads = {};
	u64 start_ns;

	/*
	 * Drop the samples from when only some events were open: pairs would lack a start or an
	 * end.
	 */
	context_drain(context);
	start_ns = event_clock_hold(&context->clock);
	if (context->output->verbosity > 0 && device->capture)
		output_notice(context->output, "all events are enabled from %.6f on",
			      (double)start_ns / NSEC_PER_SEC);
	/* So that the profilers see the very threads that a replay will show them. */
	if (context->recorder) {
		device_record_threads(device, &threads);
		context->machine->threads = &threads;
	}
	exporting_start(context->exporting, &device->dev, &context->clock);
	enable(device);
	context->machine->threads = known;
	if (context->recorder) {
		recorder_add_tick(context->recorder,
				  &(struct tick){ TICK_START, .time_ns = start_ns });
		device_record_sleepers(device);
	}
	event_clock_release(&context->clock);
}

void device_clone(struct device *device, struct thread thread)
{
	struct evlist *evlist;
	struct device *clone;

	vec_for_each(child, &device->children)
		device_clone(*child, thread);
	/* A device that has reached -N still follows the thread, or it would count as missed. */
	if (!device->capture || device->state < DEVICE_ACTIVE)
		return;
	/* The set of threads is kept in time order, so deliver the earlier records first. */
	context_drain(device->context);
	evlist = capture_follow(device->capture, thread);
	if (!evlist)
		return;
	clone = NEW(struct device);
	*clone = (struct device){
		.state = DEVICE_ACTIVE, .parent = device, .thread = thread, .evlist = evlist
	};
	vec_push(&device->clones, clone);
}

void device_close_clone(struct device *device, pid_t tid)
{
	vec_for_each(child, &device->children)
		device_close_clone(*child, tid);
	vec_for_each(clone, &device->clones) {
		if ((*clone)->thread.tid != tid)
			continue;
		context_drain(device->context);
		capture_unfollow(device->capture, (*clone)->evlist);
		free(*clone);
		vec_swap_remove(&device->clones, clone);
		return;
	}
}

const char *device_reap(struct device *device)
{
	bool fed = device->dev.events.len || !device->children.len;

	vec_for_each(child, &device->children) {
		if (!(*child)->closed && device_reap(*child)) {
			device_disable(*child);
			device_flush(*child);
			device_close(*child, &(struct summary){});
		}
		fed |= !(*child)->closed;
	}
	if (!fed || (device->perfeval && perfeval_over_limit(device->perfeval)))
		device->finished = "max-events";
	return device->finished;
}

static bool any_has_tasks(struct device *device)
{
	vec_for_each(child, &device->children)
		if (!(*child)->closed && any_has_tasks(*child))
			return true;
	if (device_counts_in_kernel(device))
		return device->engine->ops->has_tasks(device->engine);
	return device_members(device) && members_any_alive(device_members(device));
}

bool device_has_tasks(struct device *device)
{
	/* A thread that is found dead may have forked since the rings were last read. */
	for (int look = 0; look < 2; look++) {
		context_drain(device->context);
		if (any_has_tasks(device))
			return true;
	}
	return false;
}

static void disable(struct device *device, u64 now_ns)
{
	if (device->closed)
		return;
	vec_for_each(child, &device->children)
		disable(*child, now_ns);
	device->stopped_ns = now_ns;
	device->stopped = true;
	timer_close(&device->interval);
	timer_close(&device->drain);
	device_tell_sources(device, stop);
	if (device_counts_in_kernel(device))
		device->engine->ops->stop(device->engine);
}

void device_disable(struct device *device)
{
	/* A recording that -N ended lacks what came after that, as the run itself did. */
	if (device->context->replay && !device->parent &&
	    streq(device->context->stop, "max-events"))
		device->finished = device->context->stop;
	disable(device, prof_dev_now(&device->dev));
}

void device_flush(struct device *device)
{
	struct spool *output = TAKE(device->context->order.output);

	context_drain(device->context);
	device->context->order.output = output;
}

static void release_kernel(struct device *device)
{
	vec_for_each(clone, &device->clones)
		free(*clone);
	vec_free(&device->clones);
	push_free(TAKE(device->push));
	while (device->sources.len) {
		struct source *source = device->sources.at[--device->sources.len];

		source->ops->free(source);
	}
	vec_free(&device->sources);
	device->capture = NULL;
	if (device->perfeval)
		perfeval_free(TAKE(device->perfeval));
	timer_close(&device->interval);
	timer_close(&device->drain);
}

static void summarize_unpaired(struct prof_dev *dev, struct summary *summary)
{
	struct tally tally = prof_dev_tally(dev);

	_Static_assert(NR_UNPAIRED < SUMMARY_MAX_UNPAIRED, "an empty entry ends the list");
	for (enum unpaired why = 0; why < NR_UNPAIRED; why++)
		summary->unpaired[why] =
			(struct summary_count){ unpaired_names[why], tally.unpaired[why] };
}

static void report_blind_spots(const struct device *device, u64 samples)
{
	u64 exits = device->capture ? capture_exits(device->capture) : 0;
	bool ticks = false, switches = false;

	vec_for_each(event, &device->dev.events) {
		ticks |= (*event)->sampling.frequency_hz > 0 && !(*event)->all_tasks;
		switches |= (*event)->sampling.switches;
	}
	/* A task that exits loses half a sampling period, on average. */
	if (ticks && !switches && exits / 2 > 10 + samples / 20)
		context_gap(device->context,
			    "%" PRIu64
			    " tasks exited, and each one's last fraction of a period is not "
			    "sampled; raise -F, or watch whole CPUs",
			    exits);
	if (device->python && !python_probes_saw_call(device->python))
		output_gap(
			device->dev.output,
			"--python-callchain saw no call; launch the interpreter itself, or give its pid first");
}

static void explain_silence(const struct device *device, u64 events)
{
	struct output *output = device->dev.output;

	if (!events && device->dev.plan)
		output_hint(output, "nothing was counted");
	else if (output->format == FORMAT_TEXT && output_is_empty(output) &&
		 !device->context->has_exports)
		output_hint(output, "nothing to report, after %" PRIu64 " events", events);
}

static void report_gates(struct prof_dev *dev)
{
	vec_for_each(event, &dev->events) {
		__autofree char *gap = dev->machine->stored ? NULL : probe_gate_gap(*event);

		if (gap)
			context_gap(to_device(dev)->context, "%s", gap);
	}
}

void device_close(struct device *device, struct summary *summary)
{
	if (device->closed)
		return;
	vec_for_each(child, &device->children)
		device_close(*child, summary);
	device->state = DEVICE_EXIT;
	device->closed = true;
	device_last_report(device);

	summary->engine = device_engine_name(device);
	summary->events = device_events(device);
	if (device->dev.plan && device->dev.plan->pairs)
		summarize_unpaired(&device->dev, summary);
	if (!device->parent && !device->context->failure.text)
		explain_silence(device, summary->events);
	device_report_losses(device);
	report_gates(&device->dev);
	device_tell_sources(device, report_gaps);
	device_close_streams(device);
	report_blind_spots(device, summary->events);
	summary->lost = device_lost(device) + device->children_lost;
	if (device->parent)
		device->parent->children_lost += summary->lost;
	release_kernel(device);
}

void device_free(struct device *device)
{
	struct prof_dev *dev = &device->dev;

	vec_for_each(child, &device->children)
		device_free(*child);
	vec_free(&device->children);
	release_kernel(device);
	if (device->engine)
		device->engine->ops->free(device->engine);

	device_free_intervals(device);
	if (device->opened && dev->monitor->close)
		dev->monitor->close(dev);
	vec_for_each(heatmap, &device->heatmaps)
		heatmap_free(*heatmap);
	vec_free(&device->heatmaps);
	if (device->report)
		report_free(device->report);
	if (dev->table)
		table_free(dev->table);
	if (dev->plan)
		plan_free(dev->plan);
	for (size_t i = 0; device->printers && i < device->listed.len; i++)
		if (device->printers[i])
			printer_free(device->printers[i]);
	free(device->printers);
	if (device->python)
		python_probes_free(device->python);
	vec_free(&device->captured);
	vec_free(&dev->events);
	events_free(&device->listed);
	if (device->cmdline)
		cmdline_free(device->cmdline);
	free(device->cmdline_text);
	perf_cpu_map__put(device->narrow.cpus);
	free(device->first_fault);
	free(device);
}
