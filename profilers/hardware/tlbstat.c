// SPDX-License-Identifier: GPL-2.0-only
/* How often does the data TLB miss? */
#include "hardware.h"

enum { LOADS, LOAD_MISSES, STORES, STORE_MISSES, NR_COLUMNS };

static const char *const events[NR_COLUMNS] = {
	"dTLB-loads",
	"dTLB-load-misses",
	"dTLB-stores",
	"dTLB-store-misses",
};

static const struct option_spec options[] = {
	OPTIONS_GUESTS,
	{},
};

static int tlbstat_open(struct prof_dev *dev, struct error *err)
{
	return hardware_open(dev, events, NR_COLUMNS, err);
}

static void report_accesses(struct report *report, const struct count *accesses,
			    const struct count *misses)
{
	counting_cell(report, accesses);
	counting_cell(report, misses);
	counting_hit_cell(report, accesses, misses);
}

static void report_cpu(struct prof_dev *dev, struct report *report, int cpu,
		       const struct count *counts)
{
	report_signed(report, cpu);
	report_accesses(report, &counts[LOADS], &counts[LOAD_MISSES]);
	report_accesses(report, &counts[STORES], &counts[STORE_MISSES]);
	counting_coverage_cell(report, counts, NR_COLUMNS);
}

static void tlbstat_report(struct prof_dev *dev, struct report *report)
{
	report_column(report, CPU_COLUMN);
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "loads", "LOADS"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "load_misses", "MISSES"));
	report_column(report, VALUE_COLUMN(COLUMN_HUNDREDTHS, "load_hit_percent", "HIT%"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "stores", "STORES"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "store_misses", "MISSES"));
	report_column(report, VALUE_COLUMN(COLUMN_HUNDREDTHS, "store_hit_percent", "HIT%"));
	report_column(report, RUN_COLUMN);
	hardware_report(dev, report, report_cpu);
}

static const char *const examples[] = {
	"tlbstat -C 2",
	"tlbstat -p 812 -i 5s",
	NULL,
};

MONITOR(tlbstat) = {
	.name = "tlbstat",
	.summary = "Count each CPU's data TLB misses",
	.description =
		"Counts loads and stores, and those of them that miss the data TLB. A counter "
		"that the processor lacks is shown as such.",
	.examples = examples,
	.needs = NEEDS_COUNTERS,
	.options = options,
	.state_size = sizeof(struct hardware),
	.interval_ns = NSEC_PER_SEC,
	.open = tlbstat_open,
	.start = hardware_start,
	.report = tlbstat_report,
};
