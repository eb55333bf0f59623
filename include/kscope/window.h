/* SPDX-License-Identifier: GPL-2.0-only */
/* For a profiler that keeps the newest samples. */
#pragma once

#include "event/window.h"
