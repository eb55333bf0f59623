/* SPDX-License-Identifier: GPL-2.0-only */
/* For a profiler that reads groups of counters, or that uses the processor's own. */
#pragma once

#include "arch/processor.h"
#include "profiler/counting.h"
#include "perf/data_source.h"
#include "perf/pfm.h"
#include "event/sample_copy.h"
#include "target/cpu_model.h"
