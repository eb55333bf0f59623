/* SPDX-License-Identifier: GPL-2.0-only */
/* For a profiler that aggregates: plans, the tables that they fill, and reports. */
#pragma once

#include "aggregate/table.h"
#include "report/report.h"
