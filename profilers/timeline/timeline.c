// SPDX-License-Identifier: GPL-2.0-only
/* What did the whole machine do, and when? A trace for Perfetto. */
#include <inttypes.h>

#include <kscope/sampling.h>
#include <kscope/timeline.h>

#include "timeline.h"

/* Just under the period of the `drained` hook. */
#define LOAD_PERIOD_NS (95 * NSEC_PER_MSEC)

struct use {
	u64 hits; /* in this interval */
	bool trigger;
};

struct timeline {
	struct flight flight;

	struct use *uses; /* by event.index */
	struct load load;
	u64 load_read_ns;
	struct dispatches *dispatches;
};

static const struct timeline defaults = { .flight = { .memory_mb = 128, .max_files = 100 } };

static const struct option_spec options[] = {
	OPTION_TIME(struct timeline, flight.span_ns, "last",
		    "Keep only this much, in memory, and write it to a numbered file at SIGUSR1, "
		    "at a trigger event and at exit",
		    .unit_ns = NSEC_PER_SEC, .min = NSEC_PER_MSEC),
	OPTION_INTEGER(struct timeline, flight.memory_mb, "memory", "MB",
		       "The most that --last may hold", .min = 1, .max = 1 << 20),
	OPTION_INTEGER(struct timeline, flight.max_files, "max-files", "N",
		       "The most files that triggers may write", .min = 1, .max = INT32_MAX),
	{},
};

static bool names_trace(const char *path)
{
	return path && streq(strrchr(path, '.') ?: "", PERFETTO_SUFFIX);
}

static int check_flight(const struct prof_dev *dev, struct error *err)
{
	const struct flight *flight = &((const struct timeline *)dev->state)->flight;

	if (flight->span_ns)
		return 0;
	vec_for_each(event, &dev->events)
		if (event_attribute(*event, ATTR_TRIGGER))
			return error_usage(err,
					   "%s is a trigger, but there is no window to save; "
					   "add --last, such as --last 5s",
					   (*event)->full_name);
	if (flight->memory_mb != defaults.flight.memory_mb ||
	    flight->max_files != defaults.flight.max_files)
		return error_usage(err, "--memory and --max-files limit only the flight recorder; "
					"add --last, such as --last 5s");
	return 0;
}

static int check_options(const struct prof_dev *dev, struct error *err)
{
	const struct common_options *common = dev->options;
	bool traces = common->recording || (!common->exports.len && !common->flame_graph);
	size_t nr_traces = 0;

	if (names_trace(common->output.path))
		return error_usage(err, "-o is for the table of counts; write --export %s",
				   common->output.path);
	vec_for_each(path, &common->exports)
		nr_traces += names_trace(*path);
	if (!traces && !nr_traces)
		return error_usage(err, "timeline writes a Perfetto trace; "
					"give --export a name that ends in " PERFETTO_SUFFIX
					", or in .ks for a recording");
	if ((common->exports.len > nr_traces || common->flame_graph || common->serve) &&
	    !dev->machine->stacks)
		return error_usage(err,
				   "timeline writes one trace, and its other exports hold only "
				   "stacks; add -g, or leave them out");
	if (dev->target->kind == TARGET_CGROUPS)
		return error_usage(err, "timeline watches whole CPUs; leave out --cgroups");
	return check_flight(dev, err);
}

static int timeline_open(struct prof_dev *dev, struct error *err)
{
	struct timeline *timeline = dev->state;
	const struct flight *flight = &timeline->flight;
	int r = sources_add(dev, err) ?: check_options(dev, err);

	if (r == 0 && (dev->options->callchain.all_events || dev->options->callchain.python))
		r = sampled_add_ticks(dev, err);
	if (r < 0)
		return r;
	timeline->uses = xcalloc((*vec_last(&dev->events))->index + 1, sizeof(*timeline->uses));
	vec_for_each(event, &dev->events)
		timeline->uses[(*event)->index].trigger = event_attribute(*event, ATTR_TRIGGER);
	prof_dev_plan_trace(dev,
			    (struct perfetto_window){ flight->span_ns, flight->memory_mb << 20 });
	return 0;
}

static void add_load(struct prof_dev *dev, u64 now_ns)
{
	struct timeline *timeline = dev->state;

	timeline->load_read_ns = now_ns;
	if (load_ask(&timeline->load, dev->machine->facts) && prof_dev_trace(dev))
		perfetto_add_load(prof_dev_trace(dev), now_ns, &timeline->load);
}

static void timeline_start(struct prof_dev *dev)
{
	struct timeline *timeline = dev->state;
	__autoerror struct error err = {};

	if (!machine_in_initial_pid_namespace(dev->machine))
		output_gap(dev->output,
			   "inside a PID namespace, the kernel's events name threads by other ids "
			   "than the process tree and the samples; run kscope outside");
	if (prof_dev_trace(dev))
		perfetto_add_all_tasks(prof_dev_trace(dev));
	else
		perfetto_ask_about_tasks(dev->machine);
	add_load(dev, prof_dev_now(dev));
	if (!timeline->load.khz.len)
		output_notice(dev->output,
			      "leaving out CPU frequencies: there is no cpufreq driver");
	if (dev->machine->stored || !prof_dev_trace(dev))
		return;
	if (dispatches_watch(dev, &timeline->dispatches, &err) < 0)
		output_notice(dev->output, "leaving out dispatch queues: %s", err.text);
}

static void timeline_sample(struct prof_dev *dev, const struct sample *sample)
{
	struct timeline *timeline = dev->state;
	const struct event *event = sample->event;

	flight_advance(&timeline->flight, dev, sample->time_ns);
	if (unlikely(sample->origin != dev)) {
		prof_dev_print(dev, sample);
		return;
	}
	timeline->uses[event->index].hits++;
	prof_dev_trace_event(dev, sample);
	if (unlikely(event->kind == EVENT_SAMPLED))
		prof_dev_export_hit(dev, sample);
	else if (unlikely(sample->stack))
		prof_dev_export(dev, &(struct profile_sample){ sample->time_ns, sample->pid,
							       sample->tid, .stack = sample->stack,
							       .count = 1, .cpu = sample->cpu });
	if (unlikely(timeline->uses[event->index].trigger))
		flight_trigger(&timeline->flight, dev, sample->time_ns);
}

static void report_gaps(struct prof_dev *dev, u64 dropped_dispatches)
{
	const struct timeline *timeline = dev->state;

	if (timeline->flight.unsaved)
		output_gap(dev->output, "%" PRIu64 " triggers wrote no file; raise --max-files",
			   timeline->flight.unsaved);
	if (dropped_dispatches)
		output_gap(dev->output, "%" PRIu64 " sched_ext dispatches came too fast to be kept",
			   dropped_dispatches);
}

static void timeline_drained(struct prof_dev *dev, u64 time_ns, bool last)
{
	struct timeline *timeline = dev->state;

	flight_advance(&timeline->flight, dev, time_ns);
	if (time_ns && (last || time_ns >= timeline->load_read_ns + LOAD_PERIOD_NS))
		add_load(dev, prof_dev_now(dev));
	if (last)
		report_gaps(dev, dispatches_end(TAKE(timeline->dispatches)));
}

static void timeline_report(struct prof_dev *dev, struct report *report)
{
	struct timeline *timeline = dev->state;

	report_column(report, KEY_COLUMN(COLUMN_TEXT, "event", "EVENT"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "count", "COUNT", .sort_rank = 1));
	vec_for_each(event, &dev->events) {
		struct use *use = &timeline->uses[(*event)->index];

		if (!use->hits)
			continue;
		report_text(report, event_attribute(*event, ATTR_ALIAS) ?: (*event)->full_name);
		report_unsigned(report, use->hits);
		use->hits = 0;
	}
}

static void timeline_save(struct prof_dev *dev)
{
	const struct timeline *timeline = dev->state;
	u64 now_ns = prof_dev_now(dev);

	if (!timeline->flight.span_ns) {
		output_warn(dev->output, "SIGUSR1 saves the window of --last, which was not given");
		return;
	}
	prof_dev_drain(dev);
	timeline_drained(dev, now_ns, false);
	prof_dev_snapshot(dev, now_ns);
}

static void timeline_close(struct prof_dev *dev)
{
	struct timeline *timeline = dev->state;

	dispatches_end(timeline->dispatches);
	load_free(&timeline->load);
	free(timeline->uses);
}

static const char *const examples[] = {
	"timeline --duration 5s",
	"timeline -g --export build.pftrace -- make",
	"timeline -e 'block:block_rq_*' --duration 10s",
	"timeline --last 5s -e 'signal:signal_generate/sig==11/trigger/'",
	NULL,
};

MONITOR(timeline) = {
	.name = "timeline",
	.subject = SUBJECT_CPU,
	.summary = "Record what the whole machine does, for Perfetto",
	.description =
		"Records switches, wake-ups, interrupts, births and exits on every CPU, with the "
		"machine's load, any -e event and each line of stdin. A target sets how long that "
		"lasts, and is what -g samples. It writes timeline.pftrace, which opens at "
		"ui.perfetto.dev, unless --export names another file.",
	.examples = examples,
	.event_template = "/./[trigger/][alias=./]",
	.flags = MONITOR_SOURCES | MONITOR_ORDERED | MONITOR_TICKS | MONITOR_MODES,
	.needs = NEEDS_TRACEPOINTS | NEEDS_WHOLE_CPUS,
	.options = options,
	.state_size = sizeof(struct timeline),
	.defaults = &defaults,
	.default_export = "timeline" PERFETTO_SUFFIX,
	.open = timeline_open,
	.start = timeline_start,
	.sample = timeline_sample,
	.drained = timeline_drained,
	.report = timeline_report,
	.statistics = timeline_save,
	.close = timeline_close,
};
