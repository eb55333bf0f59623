// SPDX-License-Identifier: GPL-2.0-only
/* How often does the last-level cache miss? */
#include "hardware.h"

enum { REFERENCES, MISSES, MISS_CYCLES, MISSES_TIMED, NR_COLUMNS };

#define CYCLES_PER_COUNT 16 /* of MISS_CYCLES */

static const char *const generic_events[] = { "cache-references", "cache-misses" };

/* AMD's L3 is a unit apart from the cores. Neither sysfs nor libpfm4 names all of its events. */
static const struct {
	const char *name, *terms;
} amd_events[NR_COLUMNS] = {
	{ "references", "event=0x04,umask=0xff" },
	{ "misses", "event=0x04,umask=0x01" },
	{ "miss-cycles", "event=0x90" },
	{ "timed-misses", "event=0x9a,umask=0x1f" },
};

static const struct option_spec options[] = {
	OPTIONS_GUESTS,
	{},
};

/* The terms that select every slice and thread, or NULL if this family's are not known. */
static const char *amd_selection(struct cpu_model model, unsigned int column)
{
	if (model.family == 0x17)
		return "slicemask=0xf,threadmask=0xff";
	if (model.family != 0x19)
		return NULL;
	if (model.number >= 0x10 && column >= MISS_CYCLES)
		return "enallslices,enallcores,threadmask=3,sliceid=3";
	return "enallslices,enallcores,threadmask=3";
}

static int open_amd(struct prof_dev *dev, const struct pmu *l3, struct cpu_model model,
		    struct error *err)
{
	int r = hardware_add_counters(dev, NR_COLUMNS, err) ?: counting_refuse_sampling(dev, err);

	for (unsigned int column = 0; r == 0 && column < NR_COLUMNS; column++) {
		struct encoding encoding = {};

		r = pmu_encode_terms(l3, amd_events[column].terms, &encoding, err) ?:
			    pmu_encode_terms(l3, amd_selection(model, column), &encoding, err);
		if (r == 0)
			hardware_count(dev, l3, column, amd_events[column].name, &encoding);
	}
	return r;
}

/* Why the L3's own counters cannot serve, or NULL. */
static const char *why_not_l3(struct prof_dev *dev, pmu_vec *l3, struct cpu_model model)
{
	const struct hardware *hardware = dev->state;

	if (!pmus_add(PMU_ROOT, "amd_l3", l3))
		return "there is no amd_l3 unit (modprobe amd_uncore)";
	if (!amd_selection(model, REFERENCES))
		return "the L3 events of this family are not known";
	if (dev->target->kind != TARGET_CPUS || hardware->exclude_host || hardware->exclude_guest)
		return "the L3 cannot tell tasks, cgroups or guests apart";
	pmus_restrict(l3, dev->target->cpus);
	return l3->len ? NULL : "-C has none of the CPUs in " PMU_ROOT "/amd_l3/cpumask";
}

static int llcstat_open(struct prof_dev *dev, struct error *err)
{
	__cleanup(pmus_free) pmu_vec l3 = {};
	struct cpu_model model = cpu_model_read();
	const char *why_not = model.is_amd ? why_not_l3(dev, &l3, model) : NULL;
	int r;

	if (model.is_amd && !why_not)
		return open_amd(dev, l3.at, model, err);
	r = hardware_open(dev, generic_events, ARRAY_SIZE(generic_events), err);
	if (r == 0 && why_not)
		output_gap(dev->output, "these are the counts of the L2 cache, since %s", why_not);
	return r;
}

static void report_cpu(struct prof_dev *dev, struct report *report, int cpu,
		       const struct count *counts)
{
	const struct hardware *hardware = dev->state;
	unsigned int nr_columns = hardware->counters->nr_columns;

	report_signed(report, cpu);
	counting_cell(report, &counts[REFERENCES]);
	counting_cell(report, &counts[MISSES]);
	counting_hit_cell(report, &counts[REFERENCES], &counts[MISSES]);
	counting_coverage_cell(report, counts, nr_columns);
	if (nr_columns == NR_COLUMNS)
		counting_ratio_cell(report, CYCLES_PER_COUNT, &counts[MISS_CYCLES],
				    &counts[MISSES_TIMED]);
	else
		report_missing(report, "-");
}

static void llcstat_report(struct prof_dev *dev, struct report *report)
{
	report_column(report, CPU_COLUMN);
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "references", "REFERENCE"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "misses", "MISSES"));
	report_column(report, VALUE_COLUMN(COLUMN_HUNDREDTHS, "hit_percent", "HIT%"));
	report_column(report, RUN_COLUMN);
	report_column(report, VALUE_COLUMN(COLUMN_HUNDREDTHS, "miss_cycles", "MISS-LATENCY"));
	hardware_report(dev, report, report_cpu);
}

static const char *const examples[] = {
	"llcstat -i 500",
	NULL,
};

MONITOR(llcstat) = {
	.name = "llcstat",
	.summary = "Count the misses of the last-level cache",
	.description = "Counts each CPU's references to the last-level cache, and its misses. On "
		       "AMD a row is a whole L3 cache, and has the cycles that a miss takes.",
	.examples = examples,
	.needs = NEEDS_COUNTERS,
	.options = options,
	.state_size = sizeof(struct hardware),
	.interval_ns = NSEC_PER_SEC,
	.open = llcstat_open,
	.start = hardware_start,
	.report = llcstat_report,
};
