/* SPDX-License-Identifier: GPL-2.0-only */
/* The event loop that owns every device. */
#pragma once

#include <kscope/tool.h>

/* Runs the profiler to its end. Returns kscope's exit status, or a negative errno and @err. */
int dispatcher_run(struct cmdline *cmdline, struct error *err);
