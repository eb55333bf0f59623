// SPDX-License-Identifier: GPL-2.0-only
/* All of a program's time, on the CPU and off it, saved for a viewer. */
#include <kscope/intervals.h>
#include <kscope/monitor.h>
#include <kscope/sampling.h>

struct record {
	bool no_off_cpu;
	struct functions functions;

	struct event *ticks;
	bool sees_switches;
	struct wall_clock wall;
	u64 on_cpu, off_cpu; /* samples in this interval */
};

static const struct option_spec options[] = {
	OPTION_FLAG(
		struct record, no_off_cpu, "no-off-cpu",
		"Record only time on a CPU, which is cheaper for a program that switches often"),
	FUNCTIONS_OPTIONS(struct record),
	{},
};

static void add_sample(void *arg, struct profile_sample *sample)
{
	struct prof_dev *dev = arg;
	struct record *record = dev->state;

	if (!sample->stack)
		sample->stack = stacks_with_note(dev->machine->stacks, NO_STACK,
						 sample->off_cpu ? "[stack not seen]" :
								   "[between samples]");
	if (sample->off_cpu)
		sample->stack = stacks_with_note(dev->machine->stacks, sample->stack, "[off-cpu]");
	*(sample->off_cpu ? &record->off_cpu : &record->on_cpu) += sample->count;
	functions_add(&record->functions, sample);
	prof_dev_export(dev, sample);
}

static int add_switches(struct prof_dev *dev, struct error *err)
{
	struct switch_request request = {
		.name = "switch",
		.sampling = { .type = PERF_TYPE_SOFTWARE,
			      .config = PERF_COUNT_SW_CONTEXT_SWITCHES,
			      .period = 1,
			      .switches = true },
	};
	struct record *record = dev->state;
	int r;

	if (prof_dev_time_switches(dev, record->ticks)) {
		record->wall.ticks_by_cpu = record->wall.ticks_first = true;
		return 0;
	}
	/* A switch happens in the kernel. Without leave to sample there, only its time is known. */
	request.sampling.exclude_kernel =
		!dev->options->input && sampling_try(&request.sampling) < 0;
	if (request.sampling.exclude_kernel)
		output_notice(dev->output,
			      "sleeps have no stacks unless kernel.perf_event_paranoid is 1 "
			      "or less, or kscope is root");
	r = prof_dev_watch_switches(dev, &request, err);
	if (r == -ENOENT && dev->options->input) {
		error_clear(err);
		record->sees_switches = false;
		return 0;
	}
	prof_dev_track(dev, record->ticks);
	record->wall.ticks_by_cpu = prof_dev_has_intervals(dev) ||
				    (dev->options->input && !machine_about(dev->machine, "pids") &&
				     !machine_about(dev->machine, "tids"));
	return r;
}

static int record_open(struct prof_dev *dev, struct error *err)
{
	struct record *record = dev->state;
	bool off_cpu = prof_dev_by_thread(dev) && !record->no_off_cpu;
	int r = functions_open(&record->functions, dev, true, err) ?: sampled_add_ticks(dev, err);

	if (r < 0)
		return r;
	record->ticks = dev->events.at[0];
	wall_clock_init(&record->wall, dev->profile.period_ns, add_sample, dev);

	/*
	 * On a whole machine, idle threads would drown the rest. A filter tests only running ones, and
	 * cycles do not add up with time.
	 */
	record->sees_switches =
		off_cpu && !record->ticks->sampling.filter && dev->profile.period_ns;
	return record->sees_switches ? add_switches(dev, err) : 0;
}

/* No switch tells of a thread that is asleep already, but its stack holds still. */
static void record_start(struct prof_dev *dev)
{
	struct record *record = dev->state;
	bool stacks = !dev->options->input && !dev->options->callchain.user.off;
	__autovec thread_vec threads = {};
	__autofree long *nr_waits = NULL;
	u64 now_ns = prof_dev_now(dev);

	if (record->sees_switches && !dev->target->on_exec && !prof_dev_has_intervals(dev))
		machine_list_threads(dev->machine, &threads);
	/* Reading the stacks takes long enough for a thread to go on to another wait. */
	nr_waits = xcalloc(threads.len + 1, sizeof(*nr_waits));
	for (size_t i = 0; stacks && i < threads.len; i++)
		nr_waits[i] = sleeper_count_waits(threads.at[i].tid);
	for (size_t i = 0; i < threads.len; i++) {
		struct interval wait = { .from_ns = now_ns,
					 .thread = threads.at[i],
					 .state = THREAD_OFF_CPU };

		if (stacks)
			wait.stack =
				sleeper_stack_from_proc(dev->machine, wait.thread, nr_waits[i]);
		prof_dev_presume(dev, &wait);
	}
}

static void record_sample(struct prof_dev *dev, const struct sample *sample)
{
	struct record *record = dev->state;

	if (sample->event != record->ticks)
		return;
	if (record->sees_switches) {
		wall_clock_add_tick(&record->wall, sample);
	} else {
		record->on_cpu++;
		functions_add_hit(&record->functions, sample);
		prof_dev_export_hit(dev, sample);
	}
}

static void record_interval(struct prof_dev *dev, const struct interval *interval)
{
	wall_clock_add_interval(&((struct record *)dev->state)->wall, interval);
}

static void record_report(struct prof_dev *dev, struct report *report)
{
	struct record *record = dev->state;
	const struct sampling *sampling = &record->ticks->sampling;

	report_column(report, KEY_COLUMN(COLUMN_TEXT, "counter", "COUNTER"));
	report_column(report, LABEL_COLUMN(COLUMN_INTEGER, "hz", "HZ"));
	report_column(report, LABEL_COLUMN(COLUMN_TEXT, "modes", "MODES"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "on_cpu", "ON-CPU"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "off_cpu", "OFF-CPU"));

	report_text(report, dev->profile.event);
	if (sampled_hz(dev))
		report_unsigned(report, sampled_hz(dev));
	else
		report_missing(report, "-");
	report_text(report, sampling->exclude_kernel ? "user" :
			    sampling->exclude_user   ? "kernel" :
						       "user+kernel");
	report_unsigned(report, record->on_cpu);
	report_unsigned(report, record->off_cpu);
	record->on_cpu = record->off_cpu = 0;
	functions_report(&record->functions, report);
}

static void record_close(struct prof_dev *dev)
{
	struct record *record = dev->state;

	wall_clock_free(&record->wall);
	functions_close(&record->functions);
}

static const char *const examples[] = {
	"record -- ./app",
	"record --callers malloc --lines parse -- ./app",
	"record -p 812 --duration 10s --export app.svg --export app.pb.gz",
	"record --serve -F 4999 -- make",
	NULL,
};

MONITOR(record) = {
	.name = "record",
	.subject = SUBJECT_CPU,
	.summary = "Record a program's stacks, on and off the CPU, for a viewer",
	.description =
		"Samples the stacks of every thread and child, with or without frame pointers, and "
		"the stack that each one sleeps in. It lists the top functions, and writes "
		"profile.json.gz, which opens at profiler.firefox.com, unless --export names "
		"other files.",
	.examples = examples,
	.needs = NEEDS_SAMPLING,
	.flags = MONITOR_TICKS | MONITOR_MODES | MONITOR_OUTLASTS,
	.options = options,
	.state_size = sizeof(struct record),
	.default_export = "profile.json.gz",
	.open = record_open,
	.start = record_start,
	.sample = record_sample,
	.interval = record_interval,
	.report = record_report,
	.close = record_close,
};
