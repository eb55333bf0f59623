// SPDX-License-Identifier: GPL-2.0-only
/* The tables that do not come from the plan: durations, arguments, and how complete it all is. */
#include "calls.h"

#include <inttypes.h>

#include <kscope/plan.h>

static void report_hex(struct report *report, u64 number)
{
	char text[sizeof("0x") + 16];

	snprintf(text, sizeof(text), "0x%" PRIx64, number);
	report_text(report, text);
}

void report_address(struct report *report, u64 address)
{
	if (address)
		report_hex(report, address);
	else
		report_text(report, NULL);
}

void calls_report_latency(struct calls *calls, struct report *report)
{
	report_table(report, "latency", "From entry to return");
	report_column(report, KEY_COLUMN(COLUMN_TEXT, "function", "FUNCTION"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "calls", "RETURNS"));
	report_column(report,
		      VALUE_COLUMN(COLUMN_DURATION, "total_ns", "TOTAL(us)", .sort_rank = 1));
	report_column(report, VALUE_COLUMN(COLUMN_DURATION, "min_ns", "MIN(us)"));
	report_column(report, VALUE_COLUMN(COLUMN_DURATION, "p50_ns", "P50(us)"));
	report_column(report, VALUE_COLUMN(COLUMN_DURATION, "p95_ns", "P95(us)"));
	report_column(report, VALUE_COLUMN(COLUMN_DURATION, "p99_ns", "P99(us)"));
	report_column(report, VALUE_COLUMN(COLUMN_DURATION, "max_ns", "MAX(us)"));

	vec_for_each(probed, &calls->probed) {
		struct histogram *durations = probed->durations;
		const struct histogram_figures *figures =
			durations ? histogram_figures(durations) : NULL;

		if (!figures || !figures->count)
			continue;
		report_text(report, probed->function->name);
		report_unsigned(report, figures->count);
		report_unsigned(report, figures->total);
		report_unsigned(report, figures->min);
		report_unsigned(report, histogram_percentile(durations, 50));
		report_unsigned(report, histogram_percentile(durations, 95));
		report_unsigned(report, histogram_percentile(durations, 99));
		report_unsigned(report, figures->max);
		histogram_free(durations);
		probed->durations = histogram_new(false);
	}
}

void calls_report_arguments(const struct calls *calls, struct report *report)
{
	report_table(report, "arguments",
		     "The first calls; registers are raw bits of unknown type");
	report_column(report, KEY_COLUMN(COLUMN_TEXT, "function", "FUNCTION"));
	report_column(report, KEY_COLUMN(COLUMN_INTEGER, "call", "CALL"));
	report_column(report, LABEL_COLUMN(COLUMN_INTEGER, "of", "OF"));
	report_column(report, LABEL_COLUMN(COLUMN_INTEGER, "pid", NULL));
	report_column(report, LABEL_COLUMN(COLUMN_INTEGER, "tid", "TID"));
	report_column(report, LABEL_COLUMN(COLUMN_INTEGER, "time_ns", NULL));
	report_column(report, LABEL_COLUMN(COLUMN_TEXT, "ip", NULL));
	for (size_t i = 0; i < calls->nr_registers; i++)
		report_column(report, LABEL_COLUMN(COLUMN_TEXT, arch_dumped_registers[i].name,
						   arch_dumped_registers[i].name));

	vec_for_each(probed, &calls->probed) {
		for (size_t call = 0; call < MIN(probed->nr_samples, KEPT_HITS); call++) {
			const struct kept_call *kept = &probed->kept[call];

			report_text(report, probed->function->name);
			report_unsigned(report, call + 1);
			report_unsigned(report, probed->nr_samples);
			report_signed(report, kept->pid);
			report_signed(report, kept->tid);
			report_unsigned(report, kept->time_ns);
			report_hex(report, kept->ip);
			for (size_t i = 0; i < calls->nr_registers; i++)
				report_hex(report, kept->registers[i]);
		}
	}
}

static bool may_count_too_many(const struct calls *calls)
{
	vec_for_each(probed, &calls->probed)
		if (probed->flow.has_unprobed_loop || probed->function->shared)
			return true;
	return false;
}

static bool are_lower_bounds(struct prof_dev *dev)
{
	const struct calls *calls = dev->state;
	struct tally tally = prof_dev_tally(dev);

	return dev->output->gaps.len || calls->lost || tally.missed || tally.overflowed ||
	       tally.unsent || calls->cut_short;
}

void calls_report_coverage(struct prof_dev *dev, struct report *report)
{
	const struct calls *calls = dev->state;

	report_table(report, "coverage", "Coverage");
	report_mark_verbose(report);
	report_column(report, VALUE_COLUMN(COLUMN_DURATION, "requested_ns", "REQUESTED(us)",
					   .measure = COLUMN_FIGURE));
	report_column(report, VALUE_COLUMN(COLUMN_DURATION, "elapsed_ns", "ELAPSED(us)",
					   .measure = COLUMN_FIGURE));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "threads_at_start", "THREADS",
					   .measure = COLUMN_LEVEL));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "threads_born", "BORN"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "unattributed", "UNATTRIBUTED"));
	report_column(report, LABEL_COLUMN(COLUMN_TEXT, "counts", "COUNTS"));
	report_unsigned(report, dev->options->duration_ns);
	report_unsigned(report, prof_dev_now(dev) - calls->started_ns);
	report_unsigned(report, calls->nr_threads);
	report_unsigned(report, prof_dev_births(dev));
	report_unsigned(report, calls->unattributed);
	report_text(report, may_count_too_many(calls) ? "inexact" :
			    are_lower_bounds(dev)     ? "lower bounds" :
							"exact");
}
