/* SPDX-License-Identifier: GPL-2.0-only */
/* Writes a Perfetto trace. <kscope/timeline.h> says how it streams, or keeps a window. */
#pragma once

#include <kscope/report.h>
#include <kscope/timeline.h>
#include "event/clock.h"
#include "export/outfile.h"

/* Readers refuse the events of any higher CPU. */
#define PERFETTO_MAX_CPUS 1024
#define PERFETTO_MAX_QUEUES 4096

struct perfetto_spec {
	struct outfile *file; /* with a window, only its path is used */
	struct perfetto_window window;
	struct profile_spec profile;
	struct machine *machine;
	const struct event_clock *clock; /* that all the times below are on */
};

struct perfetto *perfetto_new(const struct perfetto_spec *spec);
void perfetto_free(struct perfetto *perfetto);

/*
 * Call it before any hit. Perfetto draws switches and interrupts only from a complete record, so
 * those are written as such only if they are among @events, with no filter, and on whole CPUs.
 */
void perfetto_declare(struct perfetto *perfetto, const event_vec *events, bool whole_cpus);
/* Hot paths: a hit of an event that has a format, and a stack. */
void perfetto_add_event(struct perfetto *perfetto, const struct sample *sample);
void perfetto_add_stack(struct perfetto *perfetto, const struct profile_sample *sample);

/* @total counts all that the CPU's ring has dropped so far; 0 if that is unknown. */
void perfetto_add_loss(struct perfetto *perfetto, const struct loss *loss, u64 total);
void perfetto_add_marker(struct perfetto *perfetto, u64 time_ns, const char *text, size_t len);
/* A task has left a sched_ext dispatch queue for a CPU. */
void perfetto_add_dispatch(struct perfetto *perfetto, u64 time_ns, u64 queue, u64 latency_ns,
			   u32 nr_queued);

/* Whether a write to the stream has failed; perfetto_finish() then says why. */
bool perfetto_failed(const struct perfetto *perfetto);

/* Writes the window that ends with @end_ns as the first NAME.N.pftrace that does not exist. */
int perfetto_snapshot(struct perfetto *perfetto, u64 end_ns, string_vec *written,
		      struct error *err);
/* Puts the stream's file in place, or takes a last snapshot. */
int perfetto_finish(struct perfetto *perfetto, u64 end_ns, string_vec *written, struct error *err);
/* Appends a message for each limit that was reached. */
void perfetto_gaps(const struct perfetto *perfetto, string_vec *gaps);
