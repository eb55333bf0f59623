// SPDX-License-Identifier: GPL-2.0-only
/* How busy is each CPU or thread, in the host or a guest, in user or kernel mode? */
#include <kscope/arch.h>

#include "hardware.h"

enum { CYCLES, REFERENCE_CYCLES, NR_COLUMNS };

static const char *const events[NR_COLUMNS] = { "cpu-cycles", "ref-cycles" };

struct cpu_util {
	struct hardware hardware;

	u64 clock; /* arch_reference_clock() as the interval began */
	struct count elapsed;
};

static const struct option_spec options[] = {
	OPTIONS_GUESTS,
	{},
};

static int cpu_util_open(struct prof_dev *dev, struct error *err)
{
	struct cpu_util *state = dev->state;
	int r = hardware_open(dev, events, NR_COLUMNS, err);

	state->hardware.counters->by_thread = prof_dev_by_thread(dev);
	return r;
}

static void cpu_util_start(struct prof_dev *dev)
{
	struct cpu_util *state = dev->state;

	hardware_start(dev);
	state->clock = arch_reference_clock();
}

static void report_instance(struct prof_dev *dev, struct report *report, int instance,
			    const struct count *counts)
{
	const struct cpu_util *state = dev->state;
	const struct sampling *modes = &state->hardware.counters->modes;

	if (count_is_known(&counts[CYCLES]) && !counts[CYCLES].value)
		return;
	report_signed(report, instance);
	report_text(report, modes->exclude_host	 ? "guest" :
			    modes->exclude_guest ? "host" :
						   "host,guest");
	counting_ratio_cell(report, 100, &counts[REFERENCE_CYCLES], &state->elapsed);
	report_text(report, modes->exclude_user ? "sys" : modes->exclude_kernel ? "usr" : "all");
	counting_cell(report, &counts[CYCLES]);
	counting_coverage_cell(report, counts, NR_COLUMNS);
}

static void cpu_util_report(struct prof_dev *dev, struct report *report)
{
	struct cpu_util *state = dev->state;
	u64 clock = arch_reference_clock();

	state->elapsed = (struct count){ clock - state->clock, .supported = true };
	state->clock = clock;
	report_column(report, prof_dev_by_thread(dev) ?
				      KEY_COLUMN(COLUMN_INTEGER, "tid", "[THREAD]") :
				      CPU_COLUMN);
	report_column(report, LABEL_COLUMN(COLUMN_TEXT, "where", "WHERE"));
	report_column(report, VALUE_COLUMN(COLUMN_HUNDREDTHS, "busy_percent", "BUSY%"));
	report_column(report, LABEL_COLUMN(COLUMN_TEXT, "mode", "MODE"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "cycles", "CYCLES"));
	report_column(report, RUN_COLUMN);
	hardware_report(dev, report, report_instance);
}

static const char *const examples[] = {
	"cpu-util -C 4-7 -G -i 1000",
	"cpu-util -p 812 --exclude-user",
	NULL,
};

MONITOR(cpu_util) = {
	.name = "cpu-util",
	.subject = SUBJECT_HARDWARE,
	.summary = "Show how busy each CPU or thread is, by its cycles",
	.description =
		"Counts the cycles that are spent in the modes that the options leave. BUSY% comes "
		"from reference cycles, which turbo and power saving do not skew.",
	.examples = examples,
	.flags = MONITOR_LIVE_ONLY | MONITOR_MODES,
	.needs = NEEDS_COUNTERS,
	.options = options,
	.state_size = sizeof(struct cpu_util),
	.interval_ns = NSEC_PER_SEC,
	.open = cpu_util_open,
	.start = cpu_util_start,
	.report = cpu_util_report,
};
