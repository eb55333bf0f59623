/* SPDX-License-Identifier: GPL-2.0-only */
/* Times as text. */
#pragma once

#include <kscope/base.h>

/* Remembers the last second that it formatted, since localtime_r() is slow. Starts as zeroes. */
struct wall_cache {
	u64 second;
	char text[WALL_TIME_LEN + 1];
};

/* Writes CLOCK_REALTIME @ns as WALL_TIME_LEN bytes of local time, and returns their end. */
char *put_wall_time(char *at, struct wall_cache *cache, u64 ns);
