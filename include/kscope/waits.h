/* SPDX-License-Identifier: GPL-2.0-only */
/* For a profiler that accounts for every run and wait, and words its findings itself. */
#pragma once

#include <kscope/intervals.h>

#include "profiler/loaded.h"
#include "base/text.h"
#include "export/flame/html.h"
#include "export/flame/svg.h"
