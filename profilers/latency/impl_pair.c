// SPDX-License-Identifier: GPL-2.0-only
/* multi-trace --impl pair: how many starts were matched, and which ones were not. */
#include "chain.h"

/* By place in dev->events, since the last report. */
static u64 *unpaired_counts(struct prof_dev *dev)
{
	return ((struct multi_trace *)dev->state)->impl_state;
}

static void take_unpaired(void *arg, const struct pair_start *start, enum unpaired why, u64 age_ns)
{
	struct prof_dev *dev = arg;

	if (why != UNPAIRED_NEVER_ENDED && why != UNPAIRED_LOSS && why != UNPAIRED_THREAD_EXITED)
		return;
	unpaired_counts(dev)[start->tag % EVENTS_MAX]++;
	prof_dev_print_event(dev, start->sample);
}

static int pair_open(struct prof_dev *dev, struct error *err)
{
	struct multi_trace *trace = dev->state;
	int r = chain_open(dev, &chain_class, err);

	if (r < 0)
		return r;
	trace->impl_state = xcalloc(dev->events.len, sizeof(u64));
	trace->chain.cycle = false;
	dev->plan->needs_samples = "--impl pair prints each start that is left over";
	dev->plan->pairing.keep_samples = true;
	dev->plan->pairing.hooks.unpaired = take_unpaired;

	/* The exports get the starts that are printed. */
	dev->exports_itself = trace->chain.latency.exports_every_pair = false;
	dev->profile.unit = PROFILE_EVENTS;
	return chain_add_rules(dev, err);
}

static void report_paired(struct prof_dev *dev, struct report *report)
{
	const struct latency *latency = dev->state;

	if (dev->options->per_instance)
		latency_instance_columns(dev, report, 1);
	chain_class.kind_columns(dev, report);
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "paired", "paired", 2));
	table_for_each(row, dev->table) {
		if (dev->options->per_instance)
			latency_instance_cells(dev, report, row);
		chain_class.kind_cells(dev, report,
				       table_key_number(dev->table, row, LATENCY_KIND));
		report_unsigned(report,
				histogram_figures(row[latency->delay_value].histogram)->count);
	}
}

static void pair_report(struct prof_dev *dev, struct report *report)
{
	const struct chain *chain = dev->state;
	u64 *counts = unpaired_counts(dev);

	report_paired(dev, report);
	report_table(report, "unpaired", NULL);
	report_column(report, KEY_COLUMN(COLUMN_TEXT, "start", "start"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "unpaired", "unpaired"));
	for (size_t i = 0; i < dev->events.len; i++) {
		if (!counts[i])
			continue;
		report_text(report, chain->names.full.at[i]);
		report_unsigned(report, counts[i]);
		counts[i] = 0;
	}
}

static void pair_close(struct prof_dev *dev)
{
	free(unpaired_counts(dev));
}

const struct chain_impl pair_impl = { pair_open, pair_report, pair_close };
