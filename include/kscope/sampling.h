/* SPDX-License-Identifier: GPL-2.0-only */
/* For a profiler that samples a clock or counter, or that looks into stacks. */
#pragma once

#include "export/profile.h"
#include "arch/arch.h"
#include "base/hash.h"
#include "profiler/functions/functions.h"
#include "profiler/sampled.h"
#include "event/sleeper.h"
#include "stack/print.h"
#include "unwind/unwind.h"
