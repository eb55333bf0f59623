/* SPDX-License-Identifier: GPL-2.0-only */
/* For a profiler that deals in addresses: loaded files, the kernel's memory, and stores. */
#pragma once

#include "arch/store.h"
#include "profiler/loaded.h"
#include "perf/side_band.h"
#include "symbol/kcore.h"
