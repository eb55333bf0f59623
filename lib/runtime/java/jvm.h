/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Unless it is told otherwise, HotSpot compiles code that leaves the frame pointer as it found it.
 * That still leads up the stack, to the nearest interpreted frame, and past every compiled one.
 */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime_ops jvm_runtime;
