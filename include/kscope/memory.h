/* SPDX-License-Identifier: GPL-2.0-only */
/* For a profiler that deals in addresses: loaded files, the kernel's memory, and stores. */
#pragma once

#include "arch/store.h"
#include "core/loaded.h"
#include "event/side_band.h"
#include "stack/kcore.h"
