// SPDX-License-Identifier: GPL-2.0-only
/* What happened? Every hit, one line each. */
#include <inttypes.h>
#include <kscope/monitor.h>
#include <kscope/window.h>

#define WINDOW_PAGES 64
#define WINDOW_MAX_BYTES (1UL << 30)

struct trace {
	bool overwrite;
	struct sample_window *window;
	struct common_options options;
	u64 due_ns;
};

static const struct option_spec options[] = {
	OPTION_FLAG(
		struct trace, overwrite, "overwrite",
		"Keep only the newest events, in -m pages for each CPU, and print them at exit, "
		"at each -i and on SIGUSR1"),
	{},
};

static void hold_stacks(struct prof_dev *dev)
{
	sample_window_hold_stacks(((struct trace *)dev->state)->window, dev->machine->stacks);
}

static int trace_open(struct prof_dev *dev, struct error *err)
{
	struct trace *trace = dev->state;
	size_t bytes = (size_t)(dev->options->mmap_pages ?: WINDOW_PAGES) * getpagesize() *
		       perf_cpu_map__nr(dev->target->cpus);

	dev->keeps_no_stacks = !trace->overwrite;
	dev->picks_events = trace->overwrite;
	if (!trace->overwrite)
		return 0;
	if (bytes > WINDOW_MAX_BYTES)
		return error_usage(err, "--overwrite keeps at most %lu MB; lower -m",
				   WINDOW_MAX_BYTES >> 20);
	dev->hold_stacks = hold_stacks;
	trace->window = sample_window_new(bytes, dev->machine->comms);
	/* -m is spent on the window. A small ring would lose the newest events, not the oldest. */
	trace->options = *dev->options;
	trace->options.mmap_pages = 0;
	dev->options = &trace->options;
	return 0;
}

static void trace_start(struct prof_dev *dev)
{
	struct trace *trace = dev->state;

	if (trace->window)
		trace->due_ns = prof_dev_now(dev) + dev->options->interval_ns;
}

static void trace_sample(struct prof_dev *dev, const struct sample *sample)
{
	struct trace *trace = dev->state;

	if (unlikely(sample->event->pushed))
		return;
	if (unlikely(trace->window))
		sample_window_add(trace->window, sample);
	else
		prof_dev_print(dev, sample);
}

static void print_window(struct prof_dev *dev)
{
	struct trace *trace = dev->state;

	if (!trace->window)
		return;
	for (const struct sample *sample; (sample = sample_window_take(trace->window));)
		prof_dev_print(dev, sample);
	output_notice(dev->output, "%" PRIu64 " events were overwritten so far",
		      sample_window_overwritten(trace->window));
}

static void trace_drained(struct prof_dev *dev, u64 time_ns, bool last)
{
	u64 interval_ns = dev->options->interval_ns;
	struct trace *trace = dev->state;

	if (!last && (!interval_ns || time_ns < trace->due_ns))
		return;
	if (!last)
		trace->due_ns = time_ns + interval_ns - (time_ns - trace->due_ns) % interval_ns;
	print_window(dev);
}

static void trace_close(struct prof_dev *dev)
{
	sample_window_free(((struct trace *)dev->state)->window);
}

static const char *const examples[] = {
	"trace -e sched:sched_process_exec",
	"trace -e 'sched:sched_wakeup/prio<100/' -C 2",
	"trace -e 'syscalls:sys_enter_open*' -- ls",
	"trace -e 'uprobe:malloc@\"/lib/x86_64-linux-gnu/libc.so.6\"/arg1>4096/' -p 812",
	"trace -e 'sched:sched_switch,trace/-e irq:softirq_entry -N 100/' --order",
	"trace -e sched:sched_switch --overwrite -m 16 -- make",
	"trace -e irq:irq_handler_entry//push=irq.ks/ --duration 10s",
	NULL,
};

MONITOR(trace) = {
	.name = "trace",
	.subject = SUBJECT_EVENTS,
	.summary = "Print every event",
	.description =
		"Prints a line for each hit of the events, oldest first, then runs the event's "
		"exec= expression. Another profiler may stand among the events; its samples "
		"are printed in the same stream.",
	.examples = examples,
	.event_template = "/./[exec=./][cpus=./]",
	.flags = MONITOR_EVENTS | MONITOR_SOURCES | MONITOR_ECHOES,
	.options = options,
	.state_size = sizeof(struct trace),
	.open = trace_open,
	.start = trace_start,
	.sample = trace_sample,
	.drained = trace_drained,
	.statistics = print_window,
	.close = trace_close,
};
