/* SPDX-License-Identifier: GPL-2.0-only */
/* For a profiler that accounts for every run and wait, and words its findings itself. */
#pragma once

#include "aggregate/bpf_waits.h"
#include "core/loaded.h"
#include "core/usage.h"
#include "export/html.h"
#include "export/svg.h"
