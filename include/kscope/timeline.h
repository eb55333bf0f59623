/* SPDX-License-Identifier: GPL-2.0-only */
/* For a profiler that writes a Perfetto trace itself. */
#pragma once

#include "profiler/receive.h"
#include "sched/bpf_dsq.h"
#include "core/device_trace.h"
