// SPDX-License-Identifier: GPL-2.0-only
/* Where were interrupts disabled for long? A timer that should tick steadily comes late. */
#include <inttypes.h>

#include <kscope/monitor.h>
#include <kscope/sampling.h>

#define DEFAULT_THAN_PERIODS 3

struct cpu_ticks {
	u64 last_ns; /* 0 if the tick before the next one is unknown */
	u64 stalls, total_ns, max_ns;
};

struct irq_off {
	u64 period_ns, than_ns;

	struct cpu_ticks *cpus;
	int nr_cpus;
};

static const struct option_spec options[] = {
	OPTION_TIME(struct irq_off, period_ns, "period", "The time between ticks"),
	OPTION_TIME(
		struct irq_off, than_ns, "than",
		"Print each tick that comes more than this after the last; three periods if not "
		"given"),
	{},
};

static int check_times(struct irq_off *state, bool live, struct error *err)
{
	int r = live ? sampling_check_period(state->period_ns, err) : 0;

	if (r < 0)
		return r;
	state->than_ns = state->than_ns ?: DEFAULT_THAN_PERIODS * state->period_ns;
	if (state->than_ns <= state->period_ns)
		return error_usage(err,
				   "--than (%" PRIu64 "ns) must exceed --period (%" PRIu64 "ns), "
				   "or every tick would be late; raise one or lower the other",
				   state->than_ns, state->period_ns);
	return 0;
}

static int irq_off_open(struct prof_dev *dev, struct error *err)
{
	struct irq_off *state = dev->state;
	const struct sampling ticks = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.period = state->period_ns,
		.steady = true,
	};
	int r = check_times(state, !dev->machine->stored, err);

	dev->keeps_no_stacks = true;
	if (r < 0)
		return r;
	if (dev->target->kind != TARGET_CPUS)
		return error_usage(
			err, "irq-off watches whole CPUs, since the clock of a task or cgroup "
			     "stops while it sleeps; use -C, and --duration to end the run");
	state->nr_cpus = cpus_end(dev->target->cpus);
	state->cpus = xcalloc(state->nr_cpus, sizeof(*state->cpus));
	dev->profile = (struct profile_spec){ .event = "irq-off", .unit = PROFILE_NS };
	dev->exports_itself = dev->picks_events = true;
	return prof_dev_add_sampled(dev, "irq-off", &ticks, err);
}

static void print_stall(struct prof_dev *dev, const struct sample *stall)
{
	const struct event_field fields[] = {
		{ "step_ns", "cpu-clock ", stall->period, .after = " ns" },
		{},
	};

	prof_dev_print_fields(dev, stall, fields);
}

/* On a whole CPU, cpu-clock counts the very clock that stamps its samples. */
static void irq_off_sample(struct prof_dev *dev, const struct sample *sample)
{
	struct irq_off *state = dev->state;
	struct cpu_ticks *cpu = &state->cpus[sample->cpu];
	u64 step_ns = cpu->last_ns ? sample->time_ns - cpu->last_ns : 0;
	struct sample stall;

	cpu->last_ns = sample->time_ns;
	if (step_ns <= state->than_ns)
		return;
	cpu->stalls++;
	cpu->total_ns += step_ns;
	cpu->max_ns = MAX(cpu->max_ns, step_ns);
	stall = *sample;
	stall.period = step_ns;
	print_stall(dev, &stall);
	prof_dev_export(dev, &(struct profile_sample){ .time_ns = sample->time_ns,
						       .pid = sample->pid,
						       .tid = sample->tid,
						       .stack = sample->stack,
						       .cpu = sample->cpu,
						       .count = 1,
						       .value = step_ns });
}

static void irq_off_lost(struct prof_dev *dev, const struct loss *loss)
{
	struct irq_off *state = dev->state;

	state->cpus[loss->cpu].last_ns = 0;
}

static void irq_off_report(struct prof_dev *dev, struct report *report)
{
	struct irq_off *state = dev->state;

	report_column(report, KEY_COLUMN(COLUMN_INTEGER, "cpu", "[CPU]"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "stalls", "stalls"));
	report_column(report, VALUE_COLUMN(COLUMN_DURATION, "total_ns", "total(us)"));
	report_column(report, VALUE_COLUMN(COLUMN_DURATION, "max_ns", "max(us)"));
	for (int number = 0; number < state->nr_cpus; number++) {
		struct cpu_ticks *cpu = &state->cpus[number];

		if (!cpus_have(dev->target->cpus, number))
			continue;
		report_signed(report, number);
		report_unsigned(report, cpu->stalls);
		report_unsigned(report, cpu->total_ns);
		report_unsigned(report, cpu->max_ns);
		*cpu = (struct cpu_ticks){ cpu->last_ns };
	}
}

static void irq_off_close(struct prof_dev *dev)
{
	struct irq_off *state = dev->state;

	free(state->cpus);
}

static const char *const examples[] = {
	"irq-off --period 2ms --than 6ms -g",
	"irq-off -C 2-3 --period 200us --than 1ms --export stalls.svg",
	NULL,
};

MONITOR(irq_off) = {
	.name = "irq-off",
	.subject = SUBJECT_SCHEDULING,
	.summary = "Find where interrupts were disabled for long",
	.description =
		"Runs a timer on each CPU, and prints each tick that comes late; with -g, the stack "
		"where interrupts came back on. It takes no --exclude-* or sample filter, since a "
		"tick that was dropped would look like a stall.",
	.examples = examples,
	.needs = NEEDS_WHOLE_CPUS,
	.flags = MONITOR_KERNEL_STACKS,
	.options = options,
	.state_size = sizeof(struct irq_off),
	.defaults = &(const struct irq_off){ .period_ns = 2 * NSEC_PER_MSEC },
	.open = irq_off_open,
	.sample = irq_off_sample,
	.print = print_stall,
	.lost = irq_off_lost,
	.report = irq_off_report,
	.close = irq_off_close,
};
