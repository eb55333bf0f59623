/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * For a profiler that writes a Perfetto trace itself, and not only its stacks.
 *
 * What is added becomes an entry, which either streams to the file or waits in a window of the
 * newest ones; each snapshot writes that window to a new file.
 */
#pragma once

#include <kscope/event.h>

struct dispatches;

/* ==== The trace ==== */

#define PERFETTO_SUFFIX ".pftrace"

/* All zeroes streams the whole run. */
struct perfetto_window {
	u64 span_ns;
	size_t max_bytes;
};

/* From `open`: puts all samples on CLOCK_MONOTONIC, and keeps only @window, unless it is zeroes. */
void prof_dev_plan_trace(struct prof_dev *dev, struct perfetto_window window);
/* From `start` on. NULL unless a .pftrace is among the exports. */
struct perfetto *prof_dev_trace(struct prof_dev *dev);

/* Adds a hit, without its stack, to the trace if there is one. A failed write ends the run. */
void prof_dev_trace_event(struct prof_dev *dev, const struct sample *sample);
/* Likewise, for what the device's own ring dropped. */
void prof_dev_trace_loss(struct prof_dev *dev, const struct loss *loss);

/* Delivers what the rings hold. Do not call it while a sample is being delivered. */
void prof_dev_drain(struct prof_dev *dev);
/* Writes the window that ends with @end_ns, as a trace and as a recording. A failure ends the run. */
void prof_dev_snapshot(struct prof_dev *dev, u64 end_ns);

/* ==== The machine's load ==== */
/* Its CPU times, clock speeds and free memory. */

/* User, nice, system, idle, I/O wait, hard and soft interrupts: the columns of /proc/stat. */
#define NR_CPU_STATES 7

struct cpu_times {
	unsigned int cpu;
	u64 spent_ns[NR_CPU_STATES]; /* since boot */
};

/* Starts as zeroes. */
struct load {
	VEC(struct cpu_times) cpus; /* those that are online */
	VEC(u32) khz;		    /* by CPU, 0 if it is offline; empty without cpufreq */
	u64 memory_kb, memory_free_kb, swap_kb, swap_free_kb;
};

/* Replaces the contents of @load, as a fact. False if a file does not say. */
bool load_ask(struct load *load, struct facts *facts);
void load_free(struct load *load);

/* ==== What else it may hold ==== */

/* Whether @event gives every hit. */
bool perfetto_sees_all(const struct event *event, bool whole_cpus);
/* Describes the tasks that exist now. Any other is described when it is first seen. */
void perfetto_add_all_tasks(struct perfetto *perfetto);
/* In its place, for a run that has no trace, but a recording that one may be made from. */
void perfetto_ask_about_tasks(struct machine *machine);
/* Adds it to the tracks of the machine. */
void perfetto_add_load(struct perfetto *perfetto, u64 time_ns, const struct load *load);

/* From `start`, in a live run with a trace: adds the latency and depth of sched_ext's queues. */
int dispatches_watch(struct prof_dev *dev, struct dispatches **result, struct error *err);
/* Frees it, and returns how many came too fast to be kept. Takes NULL. */
u64 dispatches_end(struct dispatches *dispatches);
