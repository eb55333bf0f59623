// SPDX-License-Identifier: GPL-2.0-only
/* How efficient is each CPU? */
#include "hardware.h"

enum { CYCLES, INSTRUCTIONS, NR_COLUMNS };

static const char *const events[NR_COLUMNS] = { "cpu-cycles", "instructions" };

static const struct option_spec options[] = {
	OPTIONS_GUESTS,
	{},
};

static int hwstat_open(struct prof_dev *dev, struct error *err)
{
	return hardware_open(dev, events, NR_COLUMNS, err);
}

static void report_cpu(struct prof_dev *dev, struct report *report, int cpu,
		       const struct count *counts)
{
	report_signed(report, cpu);
	counting_cell(report, &counts[CYCLES]);
	counting_cell(report, &counts[INSTRUCTIONS]);
	counting_ratio_cell(report, 1, &counts[INSTRUCTIONS], &counts[CYCLES]);
	counting_coverage_cell(report, counts, NR_COLUMNS);
}

static void hwstat_report(struct prof_dev *dev, struct report *report)
{
	report_column(report, CPU_COLUMN);
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "cycles", "CYCLES"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "instructions", "INSNS"));
	report_column(report, VALUE_COLUMN(COLUMN_HUNDREDTHS, "ipc", "IPC"));
	report_column(report, RUN_COLUMN);
	hardware_report(dev, report, report_cpu);
}

static const char *const examples[] = {
	"hwstat -C 0-7",
	"hwstat -i 0 -- make",
	NULL,
};

MONITOR(hwstat) = {
	.name = "hwstat",
	.subject = SUBJECT_HARDWARE,
	.summary = "Count each CPU's cycles and instructions",
	.description =
		"Shows the instructions per cycle of each CPU. RUN% is the part of the time "
		"for which the counters had the hardware; counts are scaled up to all of it.",
	.examples = examples,
	.flags = MONITOR_LIVE_ONLY,
	.needs = NEEDS_COUNTERS,
	.options = options,
	.state_size = sizeof(struct hardware),
	.interval_ns = NSEC_PER_SEC,
	.open = hwstat_open,
	.start = hardware_start,
	.report = hwstat_report,
};
