// SPDX-License-Identifier: GPL-2.0-only
/* What was running at the end of a slice of time whose counts meet a condition? */
#include <kscope/sampling.h>

#include "ticks.h"

struct hrtimer {
	u64 period_ns;

	struct ticks ticks;
	struct expr *condition;
	u64 *previous_ns;	    /* each CPU's last tick; 0 at first, and after a loss */
	struct event_field *fields; /* the period, then the events */
	string_vec labels;
};

static const struct option_spec options[] = {
	OPTION_TIME(struct hrtimer, period_ns, "period", "The time between ticks, instead of -F"),
	{},
};

static int describe_timer(struct prof_dev *dev, struct sampling *timer, struct error *err)
{
	const struct sampling_options *asked = &dev->options->sampling;
	const struct hrtimer *state = dev->state;

	timer->period = state->period_ns ?: NSEC_PER_SEC / asked->frequency_hz;
	if (asked->exclude_host || asked->exclude_guest)
		return error_usage(err, "the kernel's timer cannot tell a guest from its host; "
					"drop -G and --exclude-guest");
	return sampling_set_modes(timer, asked, err) ?:
		       sample_filter_open(&asked->filter, &timer->filter, err);
}

/* Its record is ticks.gains, with the period in the spare element. */
static int compile_condition(struct prof_dev *dev, struct error *err)
{
	__cleanup(expr_scope_free) struct expr_scope scope = { &dev->machine->env };
	struct hrtimer *state = dev->state;
	size_t nr_events = state->ticks.nr_events;
	int r;

	for (size_t i = 0; i <= nr_events; i++) {
		const char *name = i < nr_events ? state->ticks.names.brief.at[i] : "period";

		expr_scope_add(&scope, &(struct expr_var){ name, EXPR_FIELD, i * sizeof(u64),
							   sizeof(u64), .is_signed = true });
	}
	expr_scope_add_task(&scope);
	r = expr_compile(&scope, dev->words->at[0], &state->condition, err);
	if (r == 0 && expr_kind(state->condition) == EXPR_TEXT)
		return error_usage(err, "'%s' is text, not a condition; compare it with == or ~",
				   dev->words->at[0]);
	return r;
}

static void describe_fields(struct hrtimer *state)
{
	const struct event_names *names = &state->ticks.names;

	state->fields = xcalloc(names->brief.len + 2, sizeof(*state->fields));
	state->fields[0] = (struct event_field){ "period_ns", "cpu-clock ", .after = " ns" };
	for (size_t i = 0; i < names->brief.len; i++) {
		vec_push(&state->labels, xasprintf("\n  %s ", names->brief.at[i]));
		state->fields[i + 1] =
			(struct event_field){ names->brief.at[i], state->labels.at[i] };
	}
}

static int hrtimer_open(struct prof_dev *dev, struct error *err)
{
	struct hrtimer *state = dev->state;
	struct sampling timer = {};
	int r;

	dev->keeps_no_stacks = true;
	if (dev->events.len && !dev->words->len)
		return error_usage(err, "hrtimer needs a condition on the counts, such as '%s==0'",
				   event_label(dev->events.at[0]));
	r = describe_timer(dev, &timer, err) ?: ticks_open(dev, &state->ticks, &timer, err);
	if (r < 0)
		return r;
	state->previous_ns = xcalloc(state->ticks.nr_cpus, sizeof(u64));
	describe_fields(state);
	dev->profile.event = "hrtimer";
	dev->picks_events = true;
	return dev->words->len ? compile_condition(dev, err) : 0;
}

static bool hrtimer_keep(struct prof_dev *dev, struct sample *tick)
{
	struct hrtimer *state = dev->state;
	struct ticks *ticks = &state->ticks;
	u64 previous_ns = state->previous_ns[tick->cpu];
	struct sample counts = *tick;
	struct expr_value value;

	state->previous_ns[tick->cpu] = tick->time_ns;
	ticks_take(ticks, tick);
	if (!previous_ns)
		return false;
	ticks->gains[ticks->nr_events] = tick->time_ns - previous_ns;
	counts.record = ticks->gains;
	counts.record_size = (ticks->nr_events + 1) * sizeof(u64);
	return (state->condition && prof_dev_eval(dev, state->condition, &counts, &value) &&
		value.number) ||
	       dev->options->output.verbosity > 0;
}

static void hrtimer_sample(struct prof_dev *dev, const struct sample *tick)
{
	struct hrtimer *state = dev->state;

	state->fields[0].number = state->ticks.gains[state->ticks.nr_events];
	for (size_t i = 0; i < state->ticks.nr_events; i++)
		state->fields[i + 1].number = state->ticks.gains[i];
	prof_dev_print_fields(dev, tick, state->fields);
}

static void hrtimer_lost(struct prof_dev *dev, const struct loss *loss)
{
	struct hrtimer *state = dev->state;

	state->previous_ns[loss->cpu] = 0;
	ticks_lost(dev, loss);
}

static void hrtimer_close(struct prof_dev *dev)
{
	struct hrtimer *state = dev->state;

	ticks_close(&state->ticks);
	expr_freep(&state->condition);
	string_vec_free(&state->labels);
	free(state->previous_ns);
	free(state->fields);
}

static const char *const examples[] = {
	"hrtimer -e sched:sched_switch --period 30ms -g 'sched_switch==0'",
	"hrtimer -e irq:softirq_entry//alias=soft/ -F 1000 -C 2 'soft>50 && _pid'",
	NULL,
};

MONITOR(hrtimer) = {
	.name = "hrtimer",
	.subject = SUBJECT_COUNTERS,
	.summary = "Sample the slices of time whose counts meet a condition",
	.description =
		"A timer on each CPU reads the counters of the events. In the condition, each "
		"event's name or alias stands for its hits since the previous tick, and `period` for "
		"the nanoseconds since then. A tick is printed if the condition is not 0; with -g, "
		"its stack too. -v prints every tick.",
	.examples = examples,
	.event_template = "/./[alias=./][cpus=./]",
	.flags = MONITOR_SOURCES | MONITOR_TICKS | MONITOR_MODES | MONITOR_KERNEL_STACKS,
	.needs = NEEDS_TRACEPOINTS | NEEDS_WHOLE_CPUS,
	.options = options,
	.state_size = sizeof(struct hrtimer),
	.max_words = 1,
	.words_hint = "[CONDITION]",
	.open = hrtimer_open,
	.keep = hrtimer_keep,
	.sample = hrtimer_sample,
	.lost = hrtimer_lost,
	.close = hrtimer_close,
};
