/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * For a profiler that reads groups of counters, or that uses the processor's own.
 *
 * `open` gets a struct counters from counting_add(), and adds a counter for each column. `report`
 * calls counting_report(), which gives it a row of counts for each CPU or thread.
 *
 * The counters ride on one sampled event, their anchor, and are opened wherever it is. Either the
 * anchor never fires and they are read on demand, or it leads their group and each sample reads
 * them too. A recording holds only the second kind: with the first, set MONITOR_LIVE_ONLY.
 */
#pragma once

#include <kscope/event.h>

struct report;

/* ==== Counters ==== */

struct counter {
	unsigned int column; /* counters on different CPUs may share one */
	struct event *event; /* a tracepoint or probe, with its filter; or else: */
	struct encoding encoding;
	struct perf_cpu_map *cpus; /* NULL for all */
};

/* What one column has gained in one CPU or thread. */
struct count {
	u64 value;
	u64 enabled_ns, running_ns;
	bool supported;
};

struct counters {
	struct machine *machine;
	unsigned int nr_columns;
	struct sampling modes; /* only its exclude_* members count */
	bool by_thread;	       /* the rows are threads, not CPUs */

	VEC(struct counter) all;
	struct hash rows; /* from an int to a struct count for each column */

	/* ---- The rest is the core's. ---- */
	bool led; /* the anchor's samples read them */
	VEC(struct counter_set *) sets;
	/* If set, the sets count whole CPUs, and this adds the target's part of that to the rows. */
	void (*fill_rows)(void *filler);
	void *filler;
	struct count *on_cpus; /* for that: what each column has gained on all of them */
};

void counters_add(struct counters *counters, struct counter counter);

/* Adds to the rows what has been counted since the last call. */
void counters_read(struct counters *counters);
/* For counters that are led: each column's total in a sample that was taken on @cpu. */
void counters_decode(const struct counters *counters, int cpu, const struct group_reading *reading,
		     u64 *totals);

/* In such a sample, that of the timer which leads them. */
u64 counters_leader_total(const struct group_reading *reading);

/* Whether the processor has it, and it got a turn in the time that it was wanted. */
static inline bool count_is_known(const struct count *count)
{
	return count->supported && (count->running_ns || !count->enabled_ns);
}

/* ==== A device's counters, and their rows ==== */

/* From `open`: new counters, which the device opens on its target, and frees. */
struct counters *counting_add(struct prof_dev *dev, unsigned int nr_columns);
/*
 * Likewise, but for whole CPUs, and led by a timer whose samples read them. @timer has its period
 * and filter. Samples are then stamped with the clock that the timer follows.
 */
int counting_add_led(struct prof_dev *dev, unsigned int nr_columns, const struct sampling *timer,
		     struct counters **counters, struct error *err);
/* From `open`: the tracepoints and probes of dev->events are there to be counted, not sampled. */
int counting_leave_unsampled(struct prof_dev *dev, struct error *err);
/*
 * From `open`, with --input: a tick has the values of the counters in order, so this fails unless
 * the first @nr_events of dev->events are the recorded ones.
 */
int counting_check_stored(struct prof_dev *dev, size_t nr_events, struct error *err);
/* From `open`, in a run that has only counts to show: refuses -g and the exports. */
int counting_refuse_stacks(struct prof_dev *dev, struct error *err);
/* Likewise, and -N too, in a run that does not even have ticks to count. */
int counting_refuse_sampling(struct prof_dev *dev, struct error *err);
/* From `start`: no timer ends the intervals; the profiler calls prof_dev_report_now(). */
void counting_end_own_intervals(struct prof_dev *dev);

/* From `start`: drops what has been counted so far. */
void counting_start(struct counters *counters);

/* Adds the cells of one row, if it wants the row. */
typedef void counting_row_fn(struct prof_dev *dev, struct report *report, int instance,
			     const struct count *counts);

/* Reads the counters, passes each CPU or thread to @row by ascending number, and forgets them. */
void counting_report(struct prof_dev *dev, struct counters *counters, struct report *report,
		     counting_row_fn *row);

/* The estimate, or why there is none. */
void counting_cell(struct report *report, const struct count *count);
/* For a COLUMN_HUNDREDTHS: @factor times @over by @under, if both are known and that is not 0. */
void counting_ratio_cell(struct report *report, double factor, const struct count *over,
			 const struct count *under);
/* Likewise: the percentage of @accesses that were no @misses. */
void counting_hit_cell(struct report *report, const struct count *accesses,
		       const struct count *misses);
/* Likewise: the least coverage among the supported @counts, as a percentage. */
void counting_coverage_cell(struct report *report, const struct count *counts, size_t len);

/* ==== Performance monitoring units ==== */
/*
 * Those that sysfs describes, and how each encodes its events. What differs from one model to the
 * next comes from libpfm4. They are this machine's, even with --input.
 */

#define PMU_ROOT "/sys/bus/event_source/devices"

struct pmu {
	char *name, *path;
	u32 type;
	struct perf_cpu_map *cpus; /* where its events are opened; NULL for anywhere */
	bool hybrid;		   /* it serves one of several kinds of core */
	bool is_arm;		   /* it serves cores, and is not x86's */
};

typedef VEC(struct pmu) pmu_vec;

/* Appends the unit in @root/@name, if there is one. */
bool pmus_add(const char *root, const char *name, pmu_vec *pmus);
/* Appends the unit of each kind of core. Fails, with the reason, if there is none. */
int pmus_add_cores(const char *root, pmu_vec *pmus, struct error *err);
/* Drops those that serve none of @cpus. */
void pmus_restrict(pmu_vec *pmus, const struct perf_cpu_map *cpus);
void pmus_free(pmu_vec *pmus);

/* Encodes "event=0xcd,umask=1,edge" by the unit's format files, over what @encoding holds. */
int pmu_encode_terms(const struct pmu *pmu, const char *terms, struct encoding *encoding,
		     struct error *err);
bool pmu_has_event(const struct pmu *pmu, const char *name);
/*
 * Encodes one of the unit's named events, or else a generic one of the kernel's; -ENOENT if it is
 * neither. A @name with a = in it is a list of terms.
 */
int pmu_encode(const struct pmu *pmu, const char *name, struct encoding *encoding,
	       struct error *err);

/* Whether the library can be loaded. */
int pfm_try(struct error *err);

/* Encodes the first of @names, which NULL ends, that a core's @pmu has. -ENOENT if it has none. */
int pfm_encode(const struct pmu *pmu, const char *const *names, struct encoding *encoding,
	       struct error *err);

/* ==== The processor ==== */

/* Which x86 processor this is. */
struct cpu_model {
	bool is_amd; /* or Hygon, whose family 0x18 is the first Zen */
	unsigned long family, number;
};

/* Zeroes on any other architecture. */
struct cpu_model cpu_model_read(void);
/* The generation: 1 (for Zen 2 as well), 3, 4 or 5; 0 for any other processor. */
unsigned int cpu_model_zen(struct cpu_model model);

/* ==== What served a memory access ==== */
/* The kernel's perf_mem_data_src, in words. */

enum data_source_part {
	SOURCE_LEVEL,
	SOURCE_SNOOP,
	SOURCE_TLB,
	SOURCE_LOCK,
	SOURCE_BLOCK,
	NR_SOURCE_PARTS,
};

/* Such as "L2 hit"; "n/a" if the processor does not say. */
void data_source_write(u64 bits, enum data_source_part part, struct writer *out);
