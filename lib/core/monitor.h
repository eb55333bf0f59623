/* SPDX-License-Identifier: GPL-2.0-only */
/* A profiler, and the registry of them all. */
#pragma once

#include <kscope/monitor.h>

/* Whether its `default_export` is a timeline, and not a profile. */
bool monitor_makes_timeline(const struct monitor *monitor);
