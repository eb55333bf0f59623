/* SPDX-License-Identifier: GPL-2.0-only */
/* Instructions that go with the hardware counters. */
#pragma once

#include "base/util.h"

/* A clock that runs at the rate of the ref-cycles counter; always 0 if there is none. */
u64 arch_reference_clock(void);
/* Makes one atomic access across two cache lines. */
void arch_split_lock(void);
