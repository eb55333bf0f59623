/* SPDX-License-Identifier: GPL-2.0-only */
/* The encodings that differ from one processor model to the next, from libpfm4. */
#pragma once

#include "perf/pmu.h"

/* Whether the library can be loaded. */
int pfm_try(struct error *err);

/* Encodes the first of @names, which NULL ends, that a core's @pmu has. -ENOENT if it has none. */
int pfm_encode(const struct pmu *pmu, const char *const *names, struct encoding *encoding,
	       struct error *err);
