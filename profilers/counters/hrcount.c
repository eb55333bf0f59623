// SPDX-License-Identifier: GPL-2.0-only
/*
 * How many hits fall in each short slice of time, with the slices ended by a timer in the kernel.
 *
 * A tick belongs to the slice that its time says, and a report is due once time has moved on. So
 * no CPU waits for another, and neither does it matter when kscope gets to run.
 */
#include "slices.h"
#include "ticks.h"

#define MAX_SLICES 100000
#define MAX_IDLE_INTERVALS 100000
#define LATE_TICK_NS (20 * NSEC_PER_MSEC)

struct hrcount {
	u64 period_ns;
	bool per_cpu;

	struct ticks ticks;
	u64 start_ns;
	u64 *origins_ns; /* for each CPU, a time near start_ns at which a tick was due; or 0 */
	u64 first_slice; /* of this interval, counted from the start */
	unsigned int nr_slices, nr_ended;
	u64 *counts; /* by instance, event and slice */
	size_t nr_counts;
};

static const struct option_spec options[] = {
	OPTION_TIME(struct hrcount, period_ns, "period",
		    "Split each interval into slices this long, such as 500us"),
	OPTION_FLAG(struct hrcount, per_cpu, "perins", "Report each CPU apart"),
	{},
};

static int hrcount_open(struct prof_dev *dev, struct error *err)
{
	struct hrcount *state = dev->state;
	size_t nr_series;
	int r;

	state->period_ns = state->period_ns ?: dev->options->interval_ns;
	r = counting_refuse_stacks(dev, err);
	if (r == 0)
		r = slices_in_interval(dev, state->period_ns, MAX_SLICES, &state->nr_slices, err);
	if (r == 0)
		r = ticks_open(dev, &state->ticks, &(struct sampling){ .period = state->period_ns },
			       err);
	if (r < 0)
		return r;
	nr_series = (state->per_cpu ? state->ticks.nr_cpus : 1) * state->ticks.nr_events;
	state->nr_counts = nr_series * state->nr_slices;
	if (state->nr_counts > MAX_COUNTS)
		return error_usage(err,
				   "a report would have %zu counts, and the limit is %d; lengthen "
				   "--period, or shorten -i",
				   state->nr_counts, MAX_COUNTS);
	state->counts = xcalloc(state->nr_counts, sizeof(u64));
	state->origins_ns = xcalloc(state->ticks.nr_cpus, sizeof(u64));
	return 0;
}

static void hrcount_start(struct prof_dev *dev)
{
	struct hrcount *state = dev->state;

	counting_end_own_intervals(dev);
	ticks_start(&state->ticks);
	state->start_ns = prof_dev_now(dev);
}

static u64 *series_of(struct hrcount *state, int cpu, size_t event)
{
	size_t instance = state->per_cpu ? cpu : 0;

	return &state->counts[(instance * state->ticks.nr_events + event) * state->nr_slices];
}

/* Reports the intervals that end before @slice. */
static void move_on(struct prof_dev *dev, u64 slice)
{
	struct hrcount *state = dev->state;

	/* Only a damaged file has such a silence. */
	if ((slice - MIN(slice, state->first_slice)) / state->nr_slices > MAX_IDLE_INTERVALS)
		state->first_slice = slice - slice % state->nr_slices - state->nr_slices;
	while (slice >= state->first_slice + state->nr_slices) {
		state->nr_ended = state->nr_slices;
		prof_dev_report_now(dev);
	}
}

static void add_gains(struct hrcount *state, int cpu, u64 slice)
{
	unsigned int index = MIN(slice - MIN(slice, state->first_slice), state->nr_slices - 1);

	for (size_t event = 0; event < state->ticks.nr_events; event++)
		series_of(state, cpu, event)[index] += state->ticks.gains[event];
	state->nr_ended = MAX(state->nr_ended, index + 1);
}

/* The leader counts the time since its timer began, which gives that timer's phase. */
static u64 find_origin(const struct hrcount *state, const struct sample *tick)
{
	u64 began_ns = tick->time_ns - counters_leader_total(tick->chain->reading);
	u64 lead_ns = state->start_ns - MIN(began_ns, state->start_ns);

	return began_ns + (lead_ns + state->period_ns / 2) / state->period_ns * state->period_ns;
}

static void hrcount_sample(struct prof_dev *dev, const struct sample *tick)
{
	struct hrcount *state = dev->state;
	u64 *origin_ns = &state->origins_ns[tick->cpu];
	u64 time_ns, slice;

	*origin_ns = *origin_ns ?: find_origin(state, tick);
	/* No tick is early, but the origin is known only to some microseconds. */
	time_ns = tick->time_ns + state->period_ns / 4;
	if (time_ns < *origin_ns + state->period_ns)
		return;
	slice = (time_ns - *origin_ns) / state->period_ns - 1;
	move_on(dev, slice);
	ticks_take(&state->ticks, tick);
	add_gains(state, tick->cpu, slice);
}

static void hrcount_drained(struct prof_dev *dev, u64 time_ns, bool last)
{
	struct hrcount *state = dev->state;
	u64 elapsed_ns = time_ns - MIN(time_ns, state->start_ns);
	/* Waits for late ticks. At the end, the start of a new slice joins the one before. */
	u64 patience_ns = last ? MIN(state->period_ns / 4, LATE_TICK_NS) : LATE_TICK_NS;
	u64 slice = (elapsed_ns - MIN(elapsed_ns, patience_ns)) / state->period_ns;

	move_on(dev, slice);
	/* After -N, the counters have run on past the last tick. */
	for (int cpu = 0; last && time_ns && cpu < state->ticks.nr_cpus; cpu++) {
		ticks_take_rest(&state->ticks, cpu);
		add_gains(state, cpu, slice);
	}
}

static void report_instance(struct hrcount *state, struct report *report, int cpu)
{
	for (size_t event = 0; event < state->ticks.nr_events; event++) {
		const u64 *counts = series_of(state, cpu, event);
		u64 total = 0;

		for (unsigned int slice = 0; slice < state->nr_ended; slice++)
			total += counts[slice];
		if (state->per_cpu)
			report_signed(report, cpu);
		report_text(report, state->ticks.names.full.at[event]);
		report_text(report, state->ticks.names.brief.at[event]);
		report_series(report, counts, state->nr_ended);
		report_unsigned(report, total);
	}
}

static void hrcount_report(struct prof_dev *dev, struct report *report)
{
	struct hrcount *state = dev->state;

	if (state->per_cpu)
		report_column(report, KEY_COLUMN(COLUMN_INTEGER, "cpu", "[CPU]"));
	report_column(report, KEY_COLUMN(COLUMN_TEXT, .name = "event"));
	report_column(report, KEY_COLUMN(COLUMN_TEXT, .title = "event"));
	report_column(report, VALUE_COLUMN(COLUMN_SERIES, "slices", "slices"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "count", "total"));
	if (!state->nr_ended)
		return;
	if (!state->per_cpu)
		report_instance(state, report, 0);
	for (int cpu = 0; state->per_cpu && cpu < state->ticks.nr_cpus; cpu++)
		if (cpus_have(dev->target->cpus, cpu))
			report_instance(state, report, cpu);
	memset(state->counts, 0, state->nr_counts * sizeof(u64));
	state->first_slice += state->nr_ended;
	state->nr_ended = 0;
}

static void hrcount_close(struct prof_dev *dev)
{
	struct hrcount *state = dev->state;

	ticks_close(&state->ticks);
	free(state->origins_ns);
	free(state->counts);
}

static const char *const examples[] = {
	"hrcount -e irq:softirq_entry -C 0-3 --period 20ms",
	"hrcount -e 'irq:softirq_entry/vec==3/alias=net_rx/' --period 500us -i 20 --perins",
	NULL,
};

MONITOR(hrcount) = {
	.name = "hrcount",
	.subject = SUBJECT_COUNTERS,
	.summary = "Count events in very short slices of time",
	.description =
		"Like stat, but a timer on each CPU ends each slice and reads the counters "
		"there and then. Slices can be far shorter than a millisecond, and stay true "
		"when kscope itself is kept waiting.",
	.examples = examples,
	.event_template = "/./[alias=./][cpus=./]",
	.flags = MONITOR_EVENTS,
	.needs = NEEDS_TRACEPOINTS | NEEDS_WHOLE_CPUS,
	.options = options,
	.state_size = sizeof(struct hrcount),
	.interval_ns = NSEC_PER_SEC,
	.open = hrcount_open,
	.start = hrcount_start,
	.sample = hrcount_sample,
	.lost = ticks_lost,
	.drained = hrcount_drained,
	.report = hrcount_report,
	.close = hrcount_close,
};
