/* SPDX-License-Identifier: GPL-2.0-only */
/* One hit, decoded. Its pointers lead into a ring, and die when the hook that got it returns. */
#pragma once

#include "event/event.h"

struct prof_dev;

struct sample {
	struct event *event;
	struct prof_dev *origin; /* the device that took it, which differs if it was forwarded */
	u64 time_ns;		 /* on the device's clock */
	u64 period;
	union {
		struct expr_input input;
		struct {
			const void *record; /* only 4-byte aligned */
			u32 record_size;
			int cpu;
			pid_t pid, tid;
			const u64 *registers;
		};
	};
};

/* A stretch of one CPU's time in which hits were dropped. Nothing may be paired across it. */
struct loss {
	int cpu;
	u64 from_ns, to_ns;
};
