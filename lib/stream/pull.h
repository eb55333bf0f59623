/* SPDX-License-Identifier: GPL-2.0-only */
/* pull=: takes a device's samples from other kscopes, and joins them to the merge. */
#pragma once

#include "source/live/capture.h"

struct pull;

struct pull_request {
	const event_vec *events;
	const struct common_options *options;
	struct capture_hooks hooks; /* as if the samples came from this, */
	struct capture *capture;    /* which takes over when an event's last source ends */
	bool any_cpu;		    /* the profiler can take CPUs that this machine lacks */
	bool ordered;		    /* the rings wait for the streams */
};

/* *@result stays NULL if no event is pulled. Free it even if this fails. */
int pull_open(struct context *context, const struct pull_request *request, struct pull **result,
	      struct error *err);
void pull_free(struct pull *pull);

/* From here on, the merge waits for the sources. */
void pull_start(struct pull *pull);
/* Reads no more. What has been read is delivered by the next drain. */
void pull_stop(struct pull *pull);
/* The hits that the senders have said they lost. */
u64 pull_lost(const struct pull *pull);
/* Says what was lost, dropped or late. */
void pull_report(struct pull *pull);
