/* SPDX-License-Identifier: GPL-2.0-only */
/* Weighted stacks, gathered for the exports. Memory grows with distinct stacks and threads. */
#pragma once

#include <kscope/report.h>

struct profile;

/* A thread counts once for each name that it has had. Later ones are merged by name. */
#define PROFILE_MAX_THREADS 16384
#define PROFILE_MAX_MERGED_NAMES 1024
/* Distinct pairs of thread and stack. Later ones keep their thread, and lose their stack. */
#define PROFILE_MAX_TALLIES (1 << 20)

struct profile *profile_new(const struct profile_spec *spec, struct stacks *stacks);
void profile_free(struct profile *profile);
/* During a sweep. */
void profile_hold_stacks(const struct profile *profile);

/* A hot path. One thread's samples come in time order. */
void profile_add(struct profile *profile, const struct profile_sample *sample);
/* Appends it to @out as gzipped pprof, having lasted until @end_ns. */
void profile_write_pprof(struct profile *profile, u64 end_ns, struct writer *out);

/* Its function, or for code without a name "[MODULE]"; as raw text, for the caller to escape. */
void write_frame_name(struct writer *out, const struct frame *frame);

/* Appends a message for each of the limits above that was reached. Totals stay exact. */
void profile_gaps(const struct profile *profile, string_vec *gaps);
