/* SPDX-License-Identifier: GPL-2.0-only */
/* For a profiler that reads groups of counters, or that uses the processor's own. */
#pragma once

#include "arch/processor.h"
#include "core/counting.h"
#include "event/data_source.h"
#include "event/pfm.h"
#include "event/sample_copy.h"
#include "target/cpu_model.h"
