/* SPDX-License-Identifier: GPL-2.0-only */
/* The rings, one for each CPU, through which the BPF engine's programs send messages. */
#pragma once

#include "aggregate/bpf_engine.h"
#include "core/context.h"

struct uplink;

/* With a @ring_bytes of 0, a size that suits the machine. */
int uplink_open(struct context *context, struct bpf_engine *engine, size_t ring_bytes,
		struct uplink **uplink, struct error *err);
void uplink_free(struct uplink *uplink);
