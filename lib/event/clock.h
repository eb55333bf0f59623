/* SPDX-License-Identifier: GPL-2.0-only */
/* The clock that stamps events, and how it relates to the wall clock. */
#pragma once

#include "base/clock.h"

/* Start with { .monotonic = ... }; otherwise it is the kernel's perf clock. */
struct event_clock {
	bool monotonic;
	u64 anchored_ns; /* CLOCK_MONOTONIC, when the offsets were measured */
	u64 from_monotonic_ns, to_wall_ns;
};

/* Measures the offsets, unless that was done in the last half minute. */
void event_clock_anchor(struct event_clock *clock);

u64 event_clock_now(struct event_clock *clock);

static inline u64 event_clock_wall(const struct event_clock *clock, u64 time_ns)
{
	return time_ns + clock->to_wall_ns;
}
