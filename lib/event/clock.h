/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The clock that times events, and how it relates to the wall clock and to stamps.
 *
 * Inside kscope a time is always nanoseconds of that clock, so that a delay means the same in
 * every run. A stamp is a time as it is shown or sent, after --tsc, --kvmclock and --clock-offset.
 */
#pragma once

#include <kscope/base.h>

/* to + (x - from) * multiplier / divisor; neither factor is 0. */
struct clock_scale {
	u64 from, to;
	u64 multiplier, divisor;
};

/* In the order in which they apply. */
enum { SCALE_TSC, SCALE_GUEST_TSC, SCALE_KVMCLOCK, NR_SCALES };

/* Start with { .monotonic = ... }; otherwise it is the kernel's perf clock. */
struct event_clock {
	bool monotonic;
	u64 anchored_ns; /* CLOCK_MONOTONIC, when the offsets were measured */
	u64 from_monotonic_ns, to_wall_ns, to_boot_ns;
	unsigned int version; /* changes with the offsets and scales */

	/* It stands at `held_ns`: for a tick, or because it is a file's, which a replay moves on. */
	bool held, recorded;
	u64 held_ns;

	struct clock_scale scales[NR_SCALES];
	unsigned int nr_scales;
	u64 stamp_offset;
};

/*
 * Whether the kernel has given up on the processor's counter. Its perf clock then moves in ticks,
 * differs between CPUs, and stands still while interrupts are off.
 */
bool perf_clock_is_coarse(void);
/* From the perf clock to TSC cycles. False if the kernel does not say how they relate. */
bool perf_clock_to_tsc(struct clock_scale *scale);

/* Measures the offsets, unless that was done in the last half minute. */
void event_clock_anchor(struct event_clock *clock);

/* What it read at a recent CLOCK_MONOTONIC time. */
u64 event_clock_at(struct event_clock *clock, u64 monotonic_time_ns);

static inline u64 event_clock_now(struct event_clock *clock)
{
	if (clock->held)
		return clock->held_ns;
	event_clock_anchor(clock);
	return event_clock_at(clock, monotonic_ns());
}

/* So that all that is done for one tick has one time, which a replay can give it again. */
static inline u64 event_clock_hold(struct event_clock *clock)
{
	clock->held_ns = event_clock_now(clock);
	clock->held = true;
	return clock->held_ns;
}

static inline void event_clock_release(struct event_clock *clock)
{
	clock->held = clock->recorded;
}

/* Before the first sample, and unless it is a file's: makes it CLOCK_MONOTONIC. */
static inline void event_clock_use_monotonic(struct event_clock *clock)
{
	if (!clock->recorded)
		*clock = (struct event_clock){ .monotonic = true };
}

/* 0 if it is the clock of a file that does not give the wall time. */
static inline u64 event_clock_wall(const struct event_clock *clock, u64 time_ns)
{
	return clock->to_wall_ns || !clock->recorded ? time_ns + clock->to_wall_ns : 0;
}

static inline bool event_clock_converts(const struct event_clock *clock)
{
	return clock->nr_scales || clock->stamp_offset;
}

u64 event_clock_stamp(const struct event_clock *clock, u64 time_ns);
/* The inverse, but for rounding. */
u64 event_clock_from_stamp(const struct event_clock *clock, u64 stamp);
/* What its stamps count: "perf", "monotonic", "tsc" or "kvmclock". */
const char *event_clock_name(const struct event_clock *clock);
