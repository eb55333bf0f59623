/* SPDX-License-Identifier: GPL-2.0-only */
/* Events that are not tracepoints: clocks, hardware counters and software counters. */
#pragma once

#include "event/event.h"
#include "perf/sample_filter.h"

/* Which samples to keep, as the command line gives it. */
struct sampling_options {
	const char *counter; /* which of a file's to take */
	s64 frequency_hz;
	bool frequency_given; /* with --input */
	bool exclude_user, exclude_kernel, exclude_host, exclude_guest;
	bool cycles;	     /* fail without a cycle counter */
	bool prefers_cycles; /* use it if there is one */
	struct sample_filter_options filter;
};

/* A new event of kind EVENT_SAMPLED, appended to @events, which takes over @sampling's filter. */
struct event *sampled_event_new(const char *name, const struct sampling *sampling,
				struct machine *machine, event_vec *events);

void sampling_set_encoding(struct sampling *sampling, const struct encoding *encoding);

/* Sets the members of @attr that select the event and say when it samples. */
void sampling_select(const struct sampling *sampling, struct perf_event_attr *attr);

/* Whether the kernel lets this user sample it, tried on kscope's own thread. */
int sampling_try(const struct sampling *sampling);

/* Whether an event with reads_count can follow new tasks, which came with Linux 6.12. */
bool sampling_can_inherit_counts(void);

/* Fails if a timer with this --period would be throttled. */
int sampling_check_period(u64 period_ns, struct error *err);

/* Sets the exclude_* members, unless they leave nothing to sample. */
int sampling_set_modes(struct sampling *sampling, const struct sampling_options *options,
		       struct error *err);

/*
 * Ticks at options->frequency_hz while a CPU is busy, by cpu-clock; and in user mode only, if the
 * kernel's is denied. Options that only a cycle counter can serve get that, at a fixed period.
 * Its ticks stand for no known time.
 */
int sampling_init_ticks(struct sampling *sampling, const struct sampling_options *options,
			struct error *err);

/* "cpu-cycles" or "cpu-clock" */
const char *sampling_counter_name(const struct sampling *sampling);
