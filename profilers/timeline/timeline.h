/* SPDX-License-Identifier: GPL-2.0-only */
/* What the files of `timeline` share. */
#pragma once

#include <kscope/monitor.h>

/* The flight recorder: when to save the window. */
struct flight {
	u64 span_ns; /* --last */
	s64 memory_mb, max_files;

	u64 quiet_until_ns; /* a trigger before this waits for it */
	bool waiting;
	s64 nr_files;
	u64 unsaved; /* triggers beyond --max-files */
};

/* Adds the kernel's events that every timeline has, as far as this kernel does. */
int sources_add(struct prof_dev *dev, struct error *err);

void flight_trigger(struct flight *flight, struct prof_dev *dev, u64 time_ns);
/* Call it before anything of @now_ns is added to the trace. */
void flight_advance(struct flight *flight, struct prof_dev *dev, u64 now_ns);
