/* SPDX-License-Identifier: GPL-2.0-only */
/* What the profilers of clocks and counters share. */
#pragma once

#include "core/prof_dev.h"

/* From `open`: adds an event that ticks as -F and the sample filters say, and describes the exports. */
int sampled_add_ticks(struct prof_dev *dev, struct error *err);
/* After that: their rate, which is a file's own; 0 if it sampled a counter at a fixed period. */
u64 sampled_hz(const struct prof_dev *dev);

/*
 * With --input: adds each of the file's clocks and counters that was recorded as @name, or whose
 * name in perf has @perf_name in it. That may be NULL.
 */
int sampled_add_stored(struct prof_dev *dev, const char *name, const char *perf_name,
		       struct error *err);
/* Sets sampling->exclude_kernel, and returns true, if only root could have those samples. */
bool sampled_leave_out_kernel(struct prof_dev *dev, struct sampling *sampling);

/* "symbol+0xOFFSET" of where the sample hit, or else its address. Its event has sampling.address or a user stack. */
void sampled_write_ip(struct prof_dev *dev, const struct sample *sample, struct writer *out);
