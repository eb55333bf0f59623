// SPDX-License-Identifier: GPL-2.0-only
/*
 * Triggers. One that comes while the last file's events are still in the window waits until they
 * have left it. So each trigger is in some file, and a flood of them writes each event only once.
 */
#include <kscope/timeline.h>

#include "timeline.h"

static void save(struct flight *flight, struct prof_dev *dev, u64 end_ns)
{
	prof_dev_snapshot(dev, end_ns);
	flight->nr_files++;
	flight->waiting = false;
	flight->quiet_until_ns = end_ns + MIN(flight->span_ns, UINT64_MAX - end_ns);
}

void flight_trigger(struct flight *flight, struct prof_dev *dev, u64 time_ns)
{
	if (flight->nr_files >= flight->max_files)
		flight->unsaved++;
	else if (time_ns <= flight->quiet_until_ns)
		flight->waiting = true;
	else
		save(flight, dev, time_ns);
}

void flight_advance(struct flight *flight, struct prof_dev *dev, u64 now_ns)
{
	if (flight->waiting && now_ns > flight->quiet_until_ns)
		save(flight, dev, flight->quiet_until_ns);
}
