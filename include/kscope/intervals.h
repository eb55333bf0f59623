/* SPDX-License-Identifier: GPL-2.0-only */
/* For a profiler that accounts for its threads' runs and waits. */
#pragma once

#include "core/device_intervals.h"
#include "event/stored.h"
#include "sched/interval_event.h"
#include "sched/sched_hit.h"
#include "sched/wall_clock.h"
