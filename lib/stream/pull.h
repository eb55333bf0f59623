/* SPDX-License-Identifier: GPL-2.0-only */
/* pull=: takes a device's samples from other kscopes, and joins them to the merge. */
#pragma once

#include "source/live/capture.h"

struct pull_request {
	const event_vec *events;
	const struct common_options *options;
	struct sink sink;	 /* as if the samples came from this, */
	struct capture *capture; /* which takes over when an event's last sender ends */
	bool any_cpu;		 /* the profiler can take CPUs that this machine lacks */
	bool ordered;		 /* the rings wait for the streams */
};

/* *@result stays NULL if no event is pulled. Free it even if this fails. */
int pull_open(struct context *context, const struct pull_request *request, struct source **result,
	      struct error *err);
