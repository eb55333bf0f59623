/* SPDX-License-Identifier: GPL-2.0-only */
/* The rings, one for each CPU, through which the BPF engine's programs send messages. */
#pragma once

#include "aggregate/bpf_engine.h"
#include "core/context.h"
#include "core/prof_dev.h"

struct uplink;

int uplink_open(struct context *context, struct bpf_engine *engine, struct prof_dev *dev,
		struct uplink **result, struct error *err);
void uplink_free(struct uplink *uplink);
