/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * --input: gives a file's samples to a run's devices, as live sources would have.
 *
 * The machine, the clock and the target are then the file's. Time passes only as samples and ticks
 * are read, so nothing depends on how fast that is. What the kernel would have done, the replay does:
 * it tests the target, the CPUs and the filters.
 */
#pragma once

#include <kscope/options.h>
#include "source/context.h"
#include "source/input.h"
#include "source/source.h"

struct replay;

/* Fills in the context's machine, clock and target. Free it even if this fails, and after the devices. */
int replay_open(struct context *context, const struct common_options *options,
		struct replay **result, struct error *err);
void replay_free(struct replay *replay);
const struct input *replay_input(const struct replay *replay);
/* The hits that the file says were lost, in the selected time so far. */
u64 replay_lost(const struct replay *replay);

/* Whether no option selects a part of the file. */
bool replay_is_whole(const struct replay *replay);

/* What a device gets for the event of a file's intervals. */
enum interval_use {
	INTERVALS_AS_HITS,   /* one at the end of each; the others also get sink.interval */
	INTERVALS_AS_PAIRS,  /* and one for its beginning, just before that */
	INTERVALS_OF_TARGET, /* no hits */
	INTERVALS_WITH_WAKERS, /* and those of other threads too; all as they were written, if it can be */
};

struct replay_request {
	unsigned int device;
	const event_vec *events;
	bool pairs; /* it would be misled by seeing a thread on only some of its CPUs */
	enum interval_use intervals;
	struct sink sink;
};

/* Fails, and says what is missing, unless the file has each of the events. */
int replay_add_source(struct replay *replay, const struct replay_request *request,
		      struct source **result, struct error *err);

/* Whether that device of the recorded run was this profiler, and if so the period of its ticks. */
bool replay_had_device(const struct replay *replay, unsigned int device, const char *profiler,
		       u64 *period_ns);

struct replay_hooks {
	/* The time that was selected has come. */
	void (*begin)(void *arg);
	/* Fires the timers that are due by @now_ns, and returns when the next one is. */
	u64 (*pass_time)(void *arg, u64 now_ns);
	/* One that the file holds. */
	void (*tick)(void *arg, const struct tick *tick);
	/* Each sample in that time, whoever wants it. May be NULL. */
	void (*sample)(void *arg, const struct sample *sample);
	void *arg;
};

/* From here on the loop reads the file, and stops the run at its end. */
int replay_start(struct replay *replay, const struct replay_hooks *hooks, struct error *err);
/* Once the run has stopped, and before its last report. The clock then says when that was. */
void replay_finish(struct replay *replay);
/* During a sweep. */
void replay_hold_stacks(struct replay *replay);
