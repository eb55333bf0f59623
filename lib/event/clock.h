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

/*
 * Whether the kernel has given up on the processor's counter. Its perf clock then moves in ticks,
 * differs between CPUs, and stands still while interrupts are off.
 */
bool perf_clock_is_coarse(void);

/* Measures the offsets, unless that was done in the last half minute. */
void event_clock_anchor(struct event_clock *clock);

/* What it read at a recent CLOCK_MONOTONIC time. */
u64 event_clock_at(struct event_clock *clock, u64 monotonic_time_ns);

static inline u64 event_clock_now(struct event_clock *clock)
{
	event_clock_anchor(clock);
	return event_clock_at(clock, monotonic_ns());
}

static inline u64 event_clock_wall(const struct event_clock *clock, u64 time_ns)
{
	return time_ns + clock->to_wall_ns;
}
