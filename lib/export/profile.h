/* SPDX-License-Identifier: GPL-2.0-only */
/* Weighted stacks, gathered for the exports. Memory grows with distinct stacks and threads. */
#pragma once

#include "base/error.h"
#include "stack/stacks.h"

struct page;
struct profile;

/* A thread counts once for each name that it has had. Later ones are merged by name. */
#define PROFILE_MAX_THREADS 16384
#define PROFILE_MAX_MERGED_NAMES 1024
/* Distinct pairs of thread and stack. Later ones keep their thread, and lose their stack. */
#define PROFILE_MAX_TALLIES (1 << 20)

/* What a sample's `value` measures. */
enum profile_unit {
	PROFILE_EVENTS,	    /* nothing: there is only the count */
	PROFILE_SAMPLED_NS, /* count times the sampling period; flame graphs use the count */
	PROFILE_NS,	    /* measured time; flame graphs use it */
	PROFILE_BYTES,
	PROFILE_COUNTED, /* how far a counter moved; flame graphs use it */
};

struct profile_spec {
	const char *title; /* such as the command line */
	const char *event; /* "cpu-clock", "page-faults", "sched:sched_switch" */
	enum profile_unit unit;
	u64 period_ns;		     /* for PROFILE_SAMPLED_NS */
	u64 start_ns, start_wall_ns; /* one moment, on the samples' clock and CLOCK_REALTIME */
	const char *arch;	     /* of the machine, as uname has it */
	bool timeline;		     /* also keep each sample, in a few bytes */
	const struct page *page; /* more for .html to show, complete by the last report; or NULL */
};

struct profile_sample {
	u64 time_ns;
	pid_t pid, tid;
	const char *comm; /* the thread's name now, or NULL */
	stack_id stack;
	u64 count, value;
	u64 cpu_ns; /* that the thread used since its last sample, if known */
	bool off_cpu;
	int cpu; /* that it ran on last, if known */
};

struct profile *profile_new(const struct profile_spec *spec, struct stacks *stacks);
void profile_free(struct profile *profile);
/* During a sweep. */
void profile_hold_stacks(const struct profile *profile);

/* A hot path. One thread's samples come in time order. */
void profile_add(struct profile *profile, const struct profile_sample *sample);

/* Appends it to @out as gzipped pprof, having lasted until @end_ns. */
struct writer;
void profile_write_pprof(struct profile *profile, u64 end_ns, struct writer *out);

/* Its function, or for code without a name "[MODULE]"; as raw text, for the caller to escape. */
void write_frame_name(struct writer *out, const struct frame *frame);

/* Appends a message for each of the limits above that was reached. Totals stay exact. */
void profile_gaps(const struct profile *profile, string_vec *gaps);
