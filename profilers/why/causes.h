/* SPDX-License-Identifier: GPL-2.0-only */
/* How each cause, and each runtime's idle threads, are recognised and told of. */
#pragma once

#include <kscope/waits.h>

struct cause_spec {
	const char *name, *words;
	const char *note; /* the innermost frame of its stacks in an export */
	const char *dig;  /* the profiler that tells more, with its options */
	bool digs_live;	  /* that needs events which a recording of why lacks */
};

extern const struct cause_spec cause_specs[NR_CAUSES];

/* A runtime whose scheduler may have nothing for a thread to do. */
struct runtime {
	const char *name, *words;
	/* Whether a wait is of the kind that it makes then, and whether its stack is. */
	bool (*waits_so)(struct wait_cause wait);
	bool (*waits_here)(const frame_vec *frames);
};

#define NR_RUNTIMES 3

extern const struct runtime runtimes[NR_RUNTIMES];

static inline bool object_is_signalled(u8 object)
{
	return object == WAITS_ON_CONDITION || object == ON_SEMAPHORE;
}
