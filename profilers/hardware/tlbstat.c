// SPDX-License-Identifier: GPL-2.0-only
/* How often does the data TLB miss? */
#include "hardware.h"

/* AMD's and Arm's processors count the misses of loads and stores together, in the last two. */
enum { LOADS, LOAD_MISSES, STORES, STORE_MISSES, ACCESSES, MISSES, NR_COLUMNS };

/* For each column, the events that may serve. A named one is passed over if the core lacks it. */
#define MAX_CHOICES 3
typedef const char *const column_events[NR_COLUMNS][MAX_CHOICES];

static column_events generic_events = {
	{ "dTLB-loads" }, { "dTLB-load-misses" }, { "dTLB-stores" }, { "dTLB-store-misses" }
};

static column_events before_zen_events = {
	[ACCESSES] = { "dTLB-loads" },
	[MISSES] = { "dTLB-load-misses" },
};

/* Zen's dTLB-loads are the misses of its first level. These count what is dispatched. */
static column_events zen_events = {
	[LOADS] = { "event=0x29,umask=0x05" },
	[STORES] = { "event=0x29,umask=0x06" },
	[ACCESSES] = { "event=0x29,umask=0x07" },
	[MISSES] = { "event=0x45,umask=0xf0" },
};

static column_events arm_events = {
	[LOADS] = { "ld_retired" },
	[STORES] = { "st_retired" },
	[ACCESSES] = { "l1d_tlb", "mem_access" },
	[MISSES] = { "dtlb_walk", "l2d_tlb_refill", "l1d_tlb_refill" },
};

struct tlbstat {
	struct hardware hardware;

	bool together;
};

static const struct option_spec options[] = {
	OPTIONS_GUESTS,
	{},
};

static column_events *events_of(const struct pmu *core, struct cpu_model model)
{
	if (core->is_arm)
		return &arm_events;
	if (!model.is_amd)
		return &generic_events;
	return model.family < 0x17 ? &before_zen_events : &zen_events;
}

static const char *choose(const struct pmu *core, const char *const *choices)
{
	for (size_t i = 0; i < MAX_CHOICES && choices[i]; i++)
		if (!core->is_arm || pmu_has_event(core, choices[i]))
			return choices[i];
	return NULL;
}

static int count_on(struct prof_dev *dev, const struct pmu *core, column_events *events,
		    struct error *err)
{
	struct tlbstat *state = dev->state;
	int r = 0;

	state->together = (*events)[MISSES][0];
	if (state->together && !choose(core, (*events)[MISSES]))
		return error_system(err, -ENOENT,
				    "%s counts no misses of the data TLB (see %s/events); choose "
				    "other CPUs with -C",
				    core->name, core->path);
	for (unsigned int column = 0; r == 0 && column < NR_COLUMNS; column++) {
		const char *name = choose(core, (*events)[column]);

		r = name ? hardware_count_named(dev, core, column, name, err) : 0;
	}
	return r;
}

static int tlbstat_open(struct prof_dev *dev, struct error *err)
{
	__cleanup(pmus_free) pmu_vec cores = {};
	struct cpu_model model = cpu_model_read();
	int r = hardware_prepare(dev, NR_COLUMNS, &cores, err);

	vec_for_each(core, &cores)
		r = r ?: count_on(dev, core, events_of(core, model), err);
	return r;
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
	if (((struct tlbstat *)dev->state)->together)
		report_accesses(report, &counts[ACCESSES], &counts[MISSES]);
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
	if (((struct tlbstat *)dev->state)->together) {
		report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "accesses", "ACCESSES"));
		report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "misses", "MISSES"));
		report_column(report, VALUE_COLUMN(COLUMN_HUNDREDTHS, "hit_percent", "HIT%"));
	}
	hardware_report(dev, report, report_cpu);
}

static const char *const examples[] = {
	"tlbstat -C 2",
	"tlbstat -p 812 -i 5s",
	NULL,
};

MONITOR(tlbstat) = {
	.name = "tlbstat",
	.subject = SUBJECT_HARDWARE,
	.summary = "Count each CPU's data TLB misses",
	.description =
		"Counts loads and stores, and those of them that miss the data TLB. A counter "
		"that the processor lacks is shown as such.",
	.examples = examples,
	.flags = MONITOR_LIVE_ONLY,
	.needs = NEEDS_COUNTERS,
	.options = options,
	.state_size = sizeof(struct tlbstat),
	.interval_ns = NSEC_PER_SEC,
	.open = tlbstat_open,
	.start = hardware_start,
	.report = tlbstat_report,
};
