/* SPDX-License-Identifier: GPL-2.0-only */
/* A run's files of samples: the one that --input reads, and the recording that --export makes. */
#pragma once

#include "core/device.h"

/* Before the devices are prepared. With the same profiler, -i defaults to that of the recorded run. */
int files_open_input(struct context *context, struct cmdline *cmdline, struct error *err);

int files_open_recording(struct context *context, const struct cmdline *cmdline, struct error *err);
/* Once the exports are open: refuses to write one file over another that the run needs. */
int files_check_overlap(const struct context *context, struct error *err);

/* Enables @device when the selected time has come, and feeds it from the loop. */
int files_play(struct context *context, struct device *device, struct error *err);
/* After the last report. */
void files_finish_recording(struct context *context, struct device *device, const char *stop);
/* After the devices are freed. */
void files_close(struct context *context);
