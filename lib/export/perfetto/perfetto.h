/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A Perfetto trace. What is added becomes an entry, which either streams to the file or waits in a
 * window of the newest ones; each snapshot replays that window into a new file.
 */
#pragma once

#include "event/clock.h"
#include "event/sample.h"
#include "export/outfile.h"
#include "export/profile.h"
#include "target/load.h"

#define PERFETTO_SUFFIX ".pftrace"
/* Readers refuse the events of any higher CPU. */
#define PERFETTO_MAX_CPUS 1024
#define PERFETTO_MAX_QUEUES 4096

struct perfetto;

/* All zeroes streams the whole run. */
struct perfetto_window {
	u64 span_ns;
	size_t max_bytes;
};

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
/* Whether @event gives every hit. */
bool perfetto_sees_all(const struct event *event, bool whole_cpus);
/* Describes the tasks that exist now. Any other is described when it is first seen. */
void perfetto_add_all_tasks(struct perfetto *perfetto);
/* In its place, for a run that has no trace, but a recording that one may be made from. */
void perfetto_ask_about_tasks(struct machine *machine);

/* Hot paths: a hit of an event that has a format, and a stack. */
void perfetto_add_event(struct perfetto *perfetto, const struct sample *sample);
void perfetto_add_stack(struct perfetto *perfetto, const struct profile_sample *sample);

/* @total counts all that the CPU's ring has dropped so far; 0 if that is unknown. */
void perfetto_add_loss(struct perfetto *perfetto, const struct loss *loss, u64 total);
void perfetto_add_marker(struct perfetto *perfetto, u64 time_ns, const char *text, size_t len);
void perfetto_add_load(struct perfetto *perfetto, u64 time_ns, const struct load *load);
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
