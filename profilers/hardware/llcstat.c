// SPDX-License-Identifier: GPL-2.0-only
/* How often does the last-level cache miss? */
#include "hardware.h"

enum { REFERENCES, MISSES, MISS_TIME, MISSES_TIMED, NR_COLUMNS };

#define ZEN1_ALL ",slicemask=0xf,threadmask=0xff"
#define ZEN3_ALL ",enallslices,enallcores,threadmask=3"
#define LOOKUPS(all) "event=0x04,umask=0xff" all, "event=0x04,umask=0x01" all
#define FILLS(all) "event=0x90" all, "event=0x9a,umask=0x1f" all
#define SAMPLED_FILLS \
	"event=0xac,umask=0x3f,sliceid=3" ZEN3_ALL, "event=0xad,umask=0x3f,sliceid=3" ZEN3_ALL

/* AMD's L3 is a unit apart from the cores. Neither sysfs nor libpfm4 names all of its events. */
static const struct amd_l3 {
	const char *terms[NR_COLUMNS];
	unsigned int time_per_count; /* of MISS_TIME */
	bool in_ns;		     /* or else in cycles */
} amd_l3_by_zen[] = {
	[1] = { { LOOKUPS(ZEN1_ALL), FILLS(ZEN1_ALL) }, 16 },
	[3] = { { LOOKUPS(ZEN3_ALL), FILLS(ZEN3_ALL) }, 16 },
	[4] = { { LOOKUPS(ZEN3_ALL), SAMPLED_FILLS }, 10 },
	[5] = { { LOOKUPS(ZEN3_ALL), SAMPLED_FILLS }, 10, .in_ns = true },
};

/* On Arm the generic events are those of the L1. The first of these that a core has serves. */
static const struct arm_cache {
	const char *references, *misses;
	int level; /* 0 for the last, whichever that is */
} arm_caches[] = {
	{ "ll_cache", "ll_cache_miss" },
	{ "ll_cache_rd", "ll_cache_miss_rd" },
	{ "l3d_cache", "l3d_cache_refill", 3 },
	{ "l2d_cache", "l2d_cache_refill", 2 },
};

struct llcstat {
	struct hardware hardware;

	const struct amd_l3 *amd_l3; /* NULL if the cores count */
};

static const struct option_spec options[] = {
	OPTIONS_GUESTS,
	{},
};

static int open_amd(struct prof_dev *dev, const struct pmu *l3, unsigned int zen, struct error *err)
{
	struct llcstat *state = dev->state;
	int r = hardware_add_counters(dev, NR_COLUMNS, err) ?: counting_refuse_sampling(dev, err);

	state->amd_l3 = &amd_l3_by_zen[zen];
	for (unsigned int column = 0; r == 0 && column < NR_COLUMNS; column++)
		r = hardware_count_named(dev, l3, column, state->amd_l3->terms[column], err);
	return r;
}

/* Why the L3's own counters cannot serve, or NULL. */
static const char *why_not_l3(struct prof_dev *dev, pmu_vec *l3, unsigned int zen)
{
	const struct hardware *hardware = dev->state;

	if (!pmus_add(PMU_ROOT, "amd_l3", l3))
		return "there is no amd_l3 unit (modprobe amd_uncore)";
	if (!zen)
		return "the L3 events of this family are not known";
	if (dev->target->kind != TARGET_CPUS || hardware->exclude_host || hardware->exclude_guest)
		return "the L3 cannot tell tasks, cgroups or guests apart";
	pmus_restrict(l3, dev->target->cpus);
	return l3->len ? NULL : "-C has none of the CPUs in " PMU_ROOT "/amd_l3/cpumask";
}

static int count_pair(struct prof_dev *dev, const struct pmu *core, const char *references,
		      const char *misses, struct error *err)
{
	int r = hardware_count_named(dev, core, REFERENCES, references, err);

	return r ?: hardware_count_named(dev, core, MISSES, misses, err);
}

static int count_on_arm(struct prof_dev *dev, const struct pmu *core, struct error *err)
{
	__autovec caches_vec known = {};
	int nr_levels =
		caches_of(&known, CACHES_SYSFS, perf_cpu_map__max(core->cpus).cpu).nr_levels;

	for (size_t i = 0; i < ARRAY_SIZE(arm_caches); i++) {
		const struct arm_cache *cache = &arm_caches[i];

		if (!pmu_has_event(core, cache->references) || !pmu_has_event(core, cache->misses))
			continue;
		if (cache->level && cache->level != nr_levels)
			output_gap(
				dev->output,
				"these are the counts of the L%d cache, since %s counts none beyond it",
				cache->level, core->name);
		return count_pair(dev, core, cache->references, cache->misses, err);
	}
	return error_system(
		err, -ENOENT,
		"%s counts no cache beyond the L1 (see %s/events); choose other CPUs with -C",
		core->name, core->path);
}

static int llcstat_open(struct prof_dev *dev, struct error *err)
{
	__cleanup(pmus_free) pmu_vec l3 = {}, cores = {};
	struct cpu_model model = cpu_model_read();
	const char *why_not = model.is_amd ? why_not_l3(dev, &l3, cpu_model_zen(model)) : NULL;
	int r;

	if (model.is_amd && !why_not)
		return open_amd(dev, l3.at, cpu_model_zen(model), err);
	r = hardware_prepare(dev, MISSES + 1, &cores, err);
	for (size_t i = 0; r == 0 && i < cores.len; i++)
		r = cores.at[i].is_arm ?
			    count_on_arm(dev, &cores.at[i], err) :
			    count_pair(dev, &cores.at[i], "cache-references", "cache-misses", err);
	if (r == 0 && why_not)
		output_gap(dev->output, "these are the counts of the L2 cache, since %s", why_not);
	return r;
}

static void report_cpu(struct prof_dev *dev, struct report *report, int cpu,
		       const struct count *counts)
{
	const struct llcstat *state = dev->state;

	report_signed(report, cpu);
	counting_cell(report, &counts[REFERENCES]);
	counting_cell(report, &counts[MISSES]);
	counting_hit_cell(report, &counts[REFERENCES], &counts[MISSES]);
	counting_coverage_cell(report, counts, state->hardware.counters->nr_columns);
	if (!state->amd_l3 || state->amd_l3->in_ns)
		report_missing(report, "-");
	if (state->amd_l3)
		counting_ratio_cell(report, state->amd_l3->time_per_count, &counts[MISS_TIME],
				    &counts[MISSES_TIMED]);
}

static void llcstat_report(struct prof_dev *dev, struct report *report)
{
	const struct llcstat *state = dev->state;
	bool in_ns = state->amd_l3 && state->amd_l3->in_ns;

	report_column(report, CPU_COLUMN);
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "references", "REFERENCE"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "misses", "MISSES"));
	report_column(report, VALUE_COLUMN(COLUMN_HUNDREDTHS, "hit_percent", "HIT%"));
	report_column(report, RUN_COLUMN);
	report_column(report, VALUE_COLUMN(COLUMN_HUNDREDTHS, "miss_cycles",
					   in_ns ? NULL : "MISS-LATENCY"));
	if (in_ns)
		report_column(report,
			      VALUE_COLUMN(COLUMN_HUNDREDTHS, "miss_ns", "MISS-LATENCY(ns)"));
	hardware_report(dev, report, report_cpu);
}

static const char *const examples[] = {
	"llcstat -i 500",
	NULL,
};

MONITOR(llcstat) = {
	.name = "llcstat",
	.subject = SUBJECT_HARDWARE,
	.summary = "Count the misses of the last-level cache",
	.description = "Counts each CPU's references to the last-level cache, and its misses. On "
		       "AMD a row is a whole L3 cache, and has the time that a miss takes.",
	.examples = examples,
	.flags = MONITOR_LIVE_ONLY,
	.needs = NEEDS_COUNTERS,
	.options = options,
	.state_size = sizeof(struct llcstat),
	.interval_ns = NSEC_PER_SEC,
	.open = llcstat_open,
	.start = hardware_start,
	.report = llcstat_report,
};
