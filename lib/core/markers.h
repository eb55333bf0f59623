/* SPDX-License-Identifier: GPL-2.0-only */
/* Each line on stdin ends the interval, and is echoed among the results. */
#pragma once

#include "core/device.h"

#define MARKER_MAX_BYTES (64 * 1024)

/* Starts as zeroes. */
struct markers {
	struct watch watch;
	struct context *context;
	struct device *device;
	mode_t mode; /* of stdin */
	struct writer pending;
	bool skipping; /* the rest of a line that was too long */
};

void markers_open(struct markers *markers, struct context *context, struct device *device);
void markers_close(struct markers *markers);
