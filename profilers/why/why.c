// SPDX-License-Identifier: GPL-2.0-only
/* Where did the time go? */
#include <inttypes.h>

#include "findings.h"

struct why {
	s64 frequency_hz;

	struct event *ticks;
	struct ledger ledger;
	struct html_page page;
};

static const struct option_spec options[] = {
	OPTION_INTEGER(struct why, frequency_hz, "freq", "HZ",
		       "How often to sample the stacks of running threads", .letter = 'F', .min = 1,
		       .max = 10000),
	{},
};

static const char *const refused_options[] = {
	"cpus", "cgroups", "interval", "exit-N", "listen", "max-series", NULL,
};

static int check_options(const struct prof_dev *dev, struct error *err)
{
	if (!prof_dev_by_thread(dev) && dev->options->input)
		return error_usage(
			err,
			"why explains one program; give -p PID or -t TID, which kscope --input %s lists",
			dev->options->input);
	if (!prof_dev_by_thread(dev))
		return error_usage(err,
				   "why explains one program; give -p PID, -t TID or -- COMMAND");
	if (dev->options->engine == ENGINE_RING && !dev->options->input)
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
	struct ledger *ledger = &why->ledger;
	struct wait_request request = { &ledger->causes, why->frequency_hz };
	int r = check_options(dev, err);

	if (r < 0)
		return r;
	ledger_init(ledger, dev);
	dev->profile = (struct profile_spec){ .event = "wall-clock",
					      .unit = PROFILE_NS,
					      .page = &why->page };
	r = prof_dev_watch_waits(dev, &request, err);
	why->ticks = request.ticks;
	ledger->tick_ns = why->ticks ? NSEC_PER_SEC / why->ticks->sampling.frequency_hz : 0;
	ledger->knows_causes = request.knows_causes;
	return r;
}

static void why_start(struct prof_dev *dev)
{
	size_t unwatched = dev->target->unwatched.len;

	ledger_start(&((struct why *)dev->state)->ledger);
	/* A live run has said so already. */
	if (dev->options->input && unwatched)
		output_warn(dev->output, "%zu child process%s from before the run %s not watched",
			    unwatched, unwatched == 1 ? "" : "es", unwatched == 1 ? "is" : "are");
	if (!dev->options->input && !dev->target->on_exec && !dev->options->duration_ns)
		output_hint(dev->output, "watching; Ctrl-C ends it and shows the report");
}

static void why_sample(struct prof_dev *dev, const struct sample *sample)
{
	struct why *why = dev->state;

	if (sample->event == why->ticks)
		ledger_add_tick(&why->ledger, sample);
}

static void why_interval(struct prof_dev *dev, const struct interval *interval)
{
	ledger_add_interval(&((struct why *)dev->state)->ledger, interval);
}

static void report_gaps(struct prof_dev *dev)
{
	const struct why *why = dev->state;

	if (!why->ledger.knows_causes)
		output_gap(
			dev->output,
			"%s has only the scheduler's tracepoints, which do not say what a wait is for "
			"or whether a quota caused it, and miss threads that never switch; why --export "
			"FILE.ks records all that",
			stored_path(dev->machine->stored));
	if (why->ledger.nr_overflowed)
		output_gap(dev->output,
			   "%" PRIu64 " waits and ticks count without their stack and waker, since "
			   "the table of those is full; shorten --duration",
			   why->ledger.nr_overflowed);
}

static void why_report(struct prof_dev *dev, struct report *report)
{
	struct why *why = dev->state;
	__cleanup(findings_free) struct findings findings = {};

	/* A marker asks for one early. */
	if (!report_is_last(report))
		return;
	report_gaps(dev);
	why->ledger.nr_reclaims = prof_dev_reclaims(dev);
	findings_make(&findings, &why->ledger);
	if (!findings.total_ns) {
		output_gap(dev->output,
			   dev->options->input ?
				   "the file has none of the target's time" :
				   "the target was gone before any of its time was seen");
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

	ledger_free(&why->ledger);
	writer_free(&why->page.account);
	vec_free(&why->page.idle_tids);
}

static const char *const examples[] = {
	"why -p 812 --duration 10s",
	"why -- make",
	"why --export report.html -- ./app",
	"why --export run.ks -- ./app",
	"why --input run.ks --from 2s --to 3s",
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
	.needs = NEEDS_SAMPLING | NEEDS_KERNEL_MODE | NEEDS_BPF,
	.options = options,
	.refused = refused_options,
	.state_size = sizeof(struct why),
	/* A prime, so as not to keep step with a timer of the program's. */
	.defaults = &(const struct why){ .frequency_hz = 199 },
	.open = why_open,
	.start = why_start,
	.sample = why_sample,
	.interval = why_interval,
	.report = why_report,
	.close = why_close,
};
