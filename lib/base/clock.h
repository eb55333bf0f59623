/* SPDX-License-Identifier: GPL-2.0-only */
/* Time, always in nanoseconds. */
#pragma once

#include <time.h>

#include "base/writer.h"

#define NSEC_PER_USEC UINT64_C(1000)
#define NSEC_PER_MSEC UINT64_C(1000000)
#define NSEC_PER_SEC UINT64_C(1000000000)

static inline u64 clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}

static inline u64 monotonic_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

static inline struct timespec to_timespec(u64 ns)
{
	return (struct timespec){ ns / NSEC_PER_SEC, ns % NSEC_PER_SEC };
}

#define WALL_TIME_LEN (sizeof("YYYY-MM-DD HH:MM:SS.uuuuuu") - 1)

/* Remembers the last second that it formatted, since localtime_r() is slow. Starts as zeroes. */
struct wall_cache {
	u64 second;
	char text[WALL_TIME_LEN + 1];
};

/* Writes CLOCK_REALTIME @ns as WALL_TIME_LEN bytes of local time, and returns their end. */
char *put_wall_time(char *at, struct wall_cache *cache, u64 ns);
void write_wall_time(struct writer *writer, u64 ns);
/* As "12.345", without the unit. */
void write_microseconds(struct writer *writer, u64 ns);
