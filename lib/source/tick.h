/* SPDX-License-Identifier: GPL-2.0-only */
/* What happens to a run apart from its samples. The clock stands still while each is dealt with. */
#pragma once

#include <kscope/base.h>

/* Recordings hold these numbers. */
enum tick_kind {
	TICK_START = 1,
	TICK_INTERVAL, /* `number` periods of a device's interval timer are over */
	TICK_DRAINED,  /* a device has had every sample until the time `number` */
	TICK_BREAK,    /* the interval ends early, for the markers that follow */
	TICK_MARKER,   /* `text` is a line of stdin */
	TICK_STOP,     /* `text` is the reason */
};

struct tick {
	enum tick_kind kind;
	unsigned int device; /* in the order in which they were made, from 0 */
	u64 number;
	u64 time_ns;
	const char *text;
	size_t text_len;
};
