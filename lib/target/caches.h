/* SPDX-License-Identifier: GPL-2.0-only */
/* Which CPUs share a cache. */
#pragma once

#include "base/vec.h"

#define CACHES_SYSFS "/sys/devices/system/cpu"

/* Each cache goes by the first CPU that uses it. Negative if it is unknown, or there is none. */
struct cpu_caches {
	s64 l2, last_level;
	int nr_levels; /* 0 if it is unknown */
};

/* By CPU number. Starts as zeroes; vec_free() it. */
typedef VEC(struct cpu_caches) caches_vec;

/* @root is CACHES_SYSFS. A CPU is read when it is first asked for, so it may be plugged in late. */
struct cpu_caches caches_of(caches_vec *known, const char *root, unsigned int cpu);

static inline bool same_cache(s64 one, s64 other)
{
	return one >= 0 && one == other;
}
