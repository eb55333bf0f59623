/* SPDX-License-Identifier: GPL-2.0-only */
/* The rings, one for each CPU, through which the BPF engine's programs send messages. */
#pragma once

#include "aggregate/bpf/engine.h"
#include "source/context.h"

struct uplink;

int uplink_open(struct context *context, struct bpf_engine *engine, struct prof_dev *dev,
		size_t asked_bytes, struct uplink **result, struct error *err);
void uplink_free(struct uplink *uplink);
