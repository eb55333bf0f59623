/* SPDX-License-Identifier: GPL-2.0-only */
/* Any process with generated code, which it may name in /tmp/perf-PID.map. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime_ops jit_runtime;
