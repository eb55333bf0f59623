/* SPDX-License-Identifier: GPL-2.0-only */
/* For a profiler that keeps copies of the newest samples, as many as fit a number of bytes. */
#pragma once

#include <kscope/event.h>

struct sample_window *sample_window_new(size_t size_bytes, struct comms *comms);
void sample_window_free(struct sample_window *window);

void sample_window_add(struct sample_window *window, const struct sample *sample);
/* Removes the oldest, which lasts until the next sample_window_add(). NULL if there is none. */
const struct sample *sample_window_take(struct sample_window *window);
/* How many had to make room for newer ones. */
u64 sample_window_overwritten(const struct sample_window *window);
/* From `hold_stacks`. */
void sample_window_hold_stacks(const struct sample_window *window, struct stacks *stacks);
