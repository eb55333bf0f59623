/* SPDX-License-Identifier: GPL-2.0-only */
/* A device's side of --export FILE.pftrace. */
#pragma once

#include "core/prof_dev.h"
#include "export/perfetto/perfetto.h"

/* From `open`: puts all samples on CLOCK_MONOTONIC, and keeps only @window, unless it is zeroes. */
void prof_dev_plan_trace(struct prof_dev *dev, struct perfetto_window window);
/* From `start` on. NULL unless a .pftrace is among the exports. */
struct perfetto *prof_dev_trace(struct prof_dev *dev);

/* Adds a hit, without its stack, to the trace if there is one. A failed write ends the run. */
void prof_dev_trace_event(struct prof_dev *dev, const struct sample *sample);
/* Likewise, for what the device's own ring dropped. */
void prof_dev_trace_loss(struct prof_dev *dev, const struct loss *loss);

/* Delivers what the rings hold. Do not call it while a sample is being delivered. */
void prof_dev_drain(struct prof_dev *dev);
/* Writes the window that ends with @end_ns, as a trace and as a recording. A failure ends the run. */
void prof_dev_snapshot(struct prof_dev *dev, u64 end_ns);
