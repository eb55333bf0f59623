/* SPDX-License-Identifier: GPL-2.0-only */
/* What every profiler needs: registration, options, its device, events, samples and expressions. */
#pragma once

#include "base/clock.h"
#include "core/prof_dev.h"
#include "event/fields.h"
