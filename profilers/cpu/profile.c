// SPDX-License-Identifier: GPL-2.0-only
/* Where does CPU time go? */
#include <kscope/monitor.h>
#include <kscope/sampling.h>

/* An instance's samples in the current second. */
struct window {
	u64 start_ns;
	u64 samples;
};

struct profile_state {
	s64 than_percent;
	struct functions functions;

	u64 hidden; /* samples of each window */
	struct hash windows;
	u64 swept_ns;
};

static const struct option_spec options[] = {
	OPTION_INTEGER(struct profile_state, than_percent, "than", "PERCENT",
		       "Show a CPU or thread only once it has been this busy within a second",
		       .max = 100),
	FUNCTIONS_OPTIONS(struct profile_state),
	{},
};

static void hold_stacks(struct prof_dev *dev)
{
	struct profile_state *state = dev->state;

	functions_hold_stacks(&state->functions);
}

/* The tables need stacks, as if -g were given. */
static int take_stacks(struct prof_dev *dev, struct error *err)
{
	const struct callchain_defaults defaults = { .all_events = true };

	return callchain_configure(dev->events.at[0], &dev->options->callchain, &defaults, err);
}

static int profile_open(struct prof_dev *dev, struct error *err)
{
	struct profile_state *state = dev->state;
	int r;

	dev->hold_stacks = hold_stacks;
	hash_init(&state->windows, sizeof(int), sizeof(struct window));
	r = functions_open(&state->functions, dev, false, err) ?: sampled_add_ticks(dev, err);
	if (r < 0)
		return r;
	if (state->than_percent && !sampled_hz(dev))
		return error_usage(err, "--than needs samples that were taken at a rate, with -F");
	state->hidden = howmany(sampled_hz(dev) * state->than_percent, 100);
	dev->picks_events = state->hidden;
	return functions_asked(&state->functions) ? take_stacks(dev, err) : 0;
}

static bool is_busy(struct prof_dev *dev, const struct sample *sample)
{
	int instance = prof_dev_by_thread(dev) ? sample->tid : sample->cpu;
	struct profile_state *state = dev->state;
	struct window *window;

	/* Forgets dead threads, at the price of one early end to each window a minute. */
	if (sample->time_ns > state->swept_ns + 60 * NSEC_PER_SEC) {
		hash_clear(&state->windows);
		state->swept_ns = sample->time_ns;
	}
	window = hash_insert(&state->windows, &instance);
	if (sample->time_ns >= window->start_ns + NSEC_PER_SEC)
		*window = (struct window){ sample->time_ns };
	return ++window->samples >= state->hidden;
}

static void profile_print(struct prof_dev *dev, const struct sample *sample)
{
	const struct event_field fields[] = {
		{ "period", "", sample->period },
		{ "counter", " ", .text = dev->profile.event },
		{},
	};

	prof_dev_print_fields(dev, sample, fields);
}

static void profile_sample(struct prof_dev *dev, const struct sample *sample)
{
	struct profile_state *state = dev->state;

	if (state->hidden && !is_busy(dev, sample))
		return;
	functions_add_hit(&state->functions, sample);
	/* Tables replace the lines, but a source hands its samples over by printing them. */
	if (functions_asked(&state->functions) && !dev->is_source)
		prof_dev_export_hit(dev, sample);
	else
		profile_print(dev, sample);
}

static void profile_report(struct prof_dev *dev, struct report *report)
{
	struct profile_state *state = dev->state;

	functions_report(&state->functions, report);
}

static void profile_close(struct prof_dev *dev)
{
	struct profile_state *state = dev->state;

	hash_free(&state->windows);
	functions_close(&state->functions);
}

static const char *const examples[] = {
	"profile --functions -i 2s",
	"profile -F 499 -p 812 -g --flame-graph cpu",
	"profile --export cpu.svg --duration 10s",
	"profile -C 2 -g --exclude-user --than 80",
	"profile -g --nr_running_min 2 --sched_policy 0",
	NULL,
};

MONITOR(profile) = {
	.name = "profile",
	.subject = SUBJECT_CPU,
	.summary = "Sample where CPU time goes",
	.description =
		"Interrupts each busy CPU -F times a second, and prints a line for each sample; "
		"with -g, its stack too. --functions, --callers and --lines print tables instead. It "
		"samples the kernel's cpu-clock, unless an option asks for cycles.",
	.examples = examples,
	.needs = NEEDS_SAMPLING,
	.flags = MONITOR_TICKS | MONITOR_MODES,
	.options = options,
	.state_size = sizeof(struct profile_state),
	.open = profile_open,
	.sample = profile_sample,
	.print = profile_print,
	.report = profile_report,
	.close = profile_close,
};
