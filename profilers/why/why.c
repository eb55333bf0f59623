// SPDX-License-Identifier: GPL-2.0-only
/* Where did the time go? */
#include <inttypes.h>

#include "findings.h"

struct why {
	s64 frequency_hz;

	struct bpf_waits *waits;
	struct event *ticks;
	struct ledger ledger;
	struct page page;
	bool started;
};

static const struct option_spec options[] = {
	OPTION_INTEGER(struct why, frequency_hz, "freq", "HZ",
		       "How often to sample the stacks of running threads", .letter = 'F', .min = 1,
		       .max = 10000),
	{},
};

static int add_event(struct prof_dev *dev, enum waits_event which, struct error *err)
{
	static const char *const names[] = { "waits", "wait-stacks", "cpu-clock" };
	const struct callchain_defaults defaults = { .all_events = true, .on_tasks = true };
	struct why *why = dev->state;
	struct sampling sampling = { .frequency_hz = which == WAITS_TICKS ? why->frequency_hz : 0 };
	struct event *event;
	int r;

	bpf_waits_sampling(why->waits, which, &sampling);
	r = prof_dev_add_sampled(dev, names[which], &sampling, err);
	if (r < 0)
		return r;
	event = *vec_last(&dev->events);
	event->all_tasks = true;
	event->stack = (struct stack_request){};
	if (which == WAITS_TICKS)
		why->ticks = event;
	return which == WAITS_BATCHES ?
		       0 :
		       callchain_configure(event, &dev->options->callchain, &defaults, err);
}

static const char *const refused_options[] = {
	"cpus", "cgroups", "interval", "exit-N", "listen", "max-series", NULL,
};

static int check_options(const struct prof_dev *dev, struct error *err)
{
	if (!prof_dev_by_thread(dev))
		return error_usage(err,
				   "why explains one program; give -p PID, -t TID or -- COMMAND");
	if (dev->options->engine == ENGINE_RING)
		return error_usage(err, "why works only in BPF; with --engine ring, task-state and "
					"rundelay time the same waits");
	if (dev->options->listen.any.sa_family != AF_UNSPEC)
		return error_usage(err,
				   "why reports once, so --listen would have nothing to serve; "
				   "task-state and record can be scraped");
	if (dev->options->interval_ns || dev->options->max_events)
		return error_usage(
			err,
			"why reports once, on a whole run; leave out %s, and end it with --duration",
			dev->options->interval_ns ? "-i" : "-N");
	return 0;
}

static int why_open(struct prof_dev *dev, struct error *err)
{
	struct why *why = dev->state;
	int r = check_options(dev, err);

	if (r < 0)
		return r;
	ledger_init(&why->ledger, dev, NSEC_PER_SEC / why->frequency_hz);
	dev->profile = (struct profile_spec){ .event = "wall-clock",
					      .unit = PROFILE_NS,
					      .page = &why->page };
	machine_want_stacks(dev->machine, dev->options->callchain.inlines);
	r = bpf_waits_open(dev->machine, dev->target, why->ledger.calls.arguments,
			   dev->options->callchain.user.method == UNWIND_FP, &why->waits, err);
	for (enum waits_event which = 0; r == 0 && which < NR_WAITS_EVENTS; which++)
		r = add_event(dev, which, err);
	return r;
}

static void why_start(struct prof_dev *dev)
{
	__autoerror struct error err = {};
	struct why *why = dev->state;

	ledger_start(&why->ledger);
	why->started = bpf_waits_start(why->waits, dev->machine, ledger_add_batch, &why->ledger,
				       &err) == 0;
	if (!why->started)
		prof_dev_fail(dev, &err);
	else if (!dev->target->on_exec && !dev->options->duration_ns)
		output_hint(dev->output, "watching; Ctrl-C ends it and shows the report");
}

static void why_sample(struct prof_dev *dev, const struct sample *sample)
{
	struct why *why = dev->state;

	if (sample->event == why->ticks)
		ledger_add_tick(&why->ledger, sample);
	else
		bpf_waits_take(why->waits, sample);
}

static void why_stop(struct prof_dev *dev)
{
	bpf_waits_stop(((struct why *)dev->state)->waits);
}

static void report_gaps(struct prof_dev *dev)
{
	const struct why *why = dev->state;
	u64 refused = bpf_waits_refused(why->waits), misses = bpf_waits_misses(why->waits);

	if (refused)
		output_gap(dev->output,
			   "%" PRIu64 " threads are left out, since there is room for %d at a time",
			   refused, WAITS_MAX_THREADS);
	if (misses)
		output_gap(dev->output,
			   "the kernel withheld %" PRIu64
			   " scheduler events, so as many waits for a CPU may count as blocked",
			   misses);
	if (why->ledger.nr_blurred)
		output_gap(dev->output,
			   "%" PRIu64 " waits and ticks count without their stack and waker, since "
			   "the table of those is full; shorten --duration",
			   why->ledger.nr_blurred);
}

static void why_report(struct prof_dev *dev, struct report *report)
{
	struct why *why = dev->state;
	__cleanup(findings_free) struct findings findings = {};

	if (!why->started)
		return;
	why->ledger.end_ns = prof_dev_now(dev) - why->ledger.to_sample_clock_ns;
	bpf_waits_take_rest(why->waits);
	report_gaps(dev);
	why->ledger.nr_reclaims = bpf_waits_reclaims(why->waits);
	advice_list_unwatched(&why->ledger);
	findings_make(&findings, &why->ledger);
	if (!findings.total_ns) {
		output_gap(dev->output, "the target was gone before any of its time was seen");
		return;
	}
	report_hide_tables(report);
	findings_report(&findings, report);
	findings_write_text(&findings, dev->output->columns, output_prose(dev->output));
	if (prof_dev_exporting(dev))
		findings_fill_page(&findings, &why->page);
}

static void why_close(struct prof_dev *dev)
{
	struct why *why = dev->state;

	bpf_waits_free(why->waits);
	ledger_free(&why->ledger);
	writer_free(&why->page.account);
	vec_free(&why->page.idle_tids);
}

static const char *const examples[] = {
	"why -p 812 --duration 10s",
	"why -- make",
	"why --export report.html -- ./app",
	NULL,
};

MONITOR(why) = {
	.name = "why",
	.subject = SUBJECT_CPU,
	.summary = "Say where a program's time went, and what to run next",
	.description =
		"Accounts for all the time of each thread: running, waiting for a CPU, throttled, or "
		"blocked on a sleep, lock, pipe, the network, the disk, a page fault or a child. "
		"Under each large cause it shows the code, and who woke the thread or held its CPU.",
	.examples = examples,
	.flags = MONITOR_LIVE_ONLY,
	.needs = NEEDS_SAMPLING | NEEDS_KERNEL_MODE | NEEDS_BPF,
	.options = options,
	.refused = refused_options,
	.state_size = sizeof(struct why),
	/* A prime, so as not to keep step with a timer of the program's. */
	.defaults = &(const struct why){ .frequency_hz = 199 },
	.open = why_open,
	.start = why_start,
	.sample = why_sample,
	.stop = why_stop,
	.report = why_report,
	.close = why_close,
};
