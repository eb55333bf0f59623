/* SPDX-License-Identifier: GPL-2.0-only */
/* For a profiler that puts probes into programs: their functions and static probes. */
#pragma once

#include "arch/call.h"
#include "probe/function_flow.h"
#include "probe/function_place.h"
#include "probe/open_calls.h"
#include "probe/probe.h"
#include "probe/probe_frames.h"
#include "probe/usdt.h"
#include "symbol/elf_table.h"
