/* SPDX-License-Identifier: GPL-2.0-only */
/* How --period splits an interval. */
#pragma once

#include <kscope/monitor.h>

#define MAX_COUNTS (4 << 20) /* instances x events x slices, in one interval */

/* How many slices of @period_ns make an interval; an error unless that is whole, and at most @max. */
int slices_in_interval(struct prof_dev *dev, u64 period_ns, unsigned int max,
		       unsigned int *nr_slices, struct error *err);
