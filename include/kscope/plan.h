/* SPDX-License-Identifier: GPL-2.0-only */
/* For a profiler that aggregates: plans, the tables that they fill, and reports. */
#pragma once

#include "aggregate/starts.h"
#include "aggregate/table.h"
#include "base/hash.h"
#include "base/parse.h"
#include "profiler/breakdown.h"
#include "profiler/detail_print.h"
#include "profiler/key_printer.h"
#include "report/report.h"
