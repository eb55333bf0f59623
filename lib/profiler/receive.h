/* SPDX-License-Identifier: GPL-2.0-only */
/* For a profiler with BPF programs of its own. */
#pragma once

#include "core/prof_dev.h"
#include "source/live/uplink.h"

/* From here to uplink_free(), @output gets its messages in time order with the device's samples. */
int prof_dev_receive(struct prof_dev *dev, struct bpf_output output, struct uplink **uplink,
		     struct error *err);
