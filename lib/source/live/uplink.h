/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Receives what BPF programs send with bpf/uplink.h. Each of the target's CPUs has one ring, which
 * joins the merge by time, so messages arrive from context_drain(). A CPU that comes online gets one.
 *
 * It tracks no mappings: for user stacks, the caller needs a capture that does.
 */
#pragma once

#include "bpf/bpf_output.h"
#include "source/context.h"

#define UPLINK_MAX_OUTPUTS 4

struct source;
struct uplink;

struct uplink_request {
	struct bpf_output outputs[UPLINK_MAX_OUTPUTS]; /* up to the first without a `receive` */
	struct prof_dev *origin;		       /* of every message */
	size_t ring_bytes;			       /* 0 for the default */
	size_t watermark_bytes; /* at which a ring wakes the loop; 0 for an eighth of it */
	/* Also keep the names of tasks, on every CPU: one may fork or exec where -C does not look. */
	bool task_names;
};

/* The default, which is larger @for_copies of stacks. */
size_t uplink_ring_bytes(const struct context *context, bool for_copies);

/* The maps must exist, so load the programs first. They can send as soon as this returns. */
int uplink_new(struct context *context, const struct uplink_request *request,
	       struct uplink **result, struct error *err);
/* Takes NULL. */
void uplink_free(struct uplink *uplink);

/* One with only `task_names`, for a device whose capture does not keep them all, or that has none. */
int uplink_watch_names(struct context *context, struct source **result, struct error *err);
