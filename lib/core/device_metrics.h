/* SPDX-License-Identifier: GPL-2.0-only */
/* What a run has seen and missed, for Prometheus. */
#pragma once

#include "core/device.h"

void device_write_metrics(struct device *device, struct writer *out);
