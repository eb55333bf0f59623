/* SPDX-License-Identifier: GPL-2.0-only */
/* Costs as the tables of a report. */
#pragma once

#include <kscope/monitor.h>
#include "profiler/functions/costs.h"

struct tables {
	struct report *report;
	const struct prof_dev *dev;
	bool text_only;
};

/* Each adds nothing if it would have no rows. */
void tables_add_functions(const struct tables *tables, const struct costs *costs, size_t limit);
void tables_add_callers(const struct tables *tables, const struct costs *costs);
void tables_add_lines(const struct tables *tables, const struct costs *costs);
