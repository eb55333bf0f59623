/* SPDX-License-Identifier: GPL-2.0-only */
/* For a profiler that puts probes into programs: their functions and static probes. */
#pragma once

#include "arch/call.h"
#include "event/elf_symbol.h"
#include "event/function_flow.h"
#include "event/function_place.h"
#include "event/open_calls.h"
#include "event/probe.h"
#include "event/probe_frames.h"
#include "event/usdt.h"
#include "stack/elf_table.h"
