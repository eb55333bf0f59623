/* SPDX-License-Identifier: GPL-2.0-only */
/* For a profiler that hands whole events to the user's own code. */
#pragma once

#include <kscope/monitor.h>

#include "arch/arch.h"
#include "base/hash.h"
#include "base/library.h"
#include "base/nearest.h"
#include "base/signals.h"
#include "base/text.h"
#include "core/device_script.h"
#include "event/field_value.h"
#include "event/sample_copy.h"
#include "event/value_names.h"
#include "report/rows.h"
#include "symbol/kallsyms.h"
#include "symbol/module.h"
#include "unwind/unwind.h"
#include "target/comms.h"
