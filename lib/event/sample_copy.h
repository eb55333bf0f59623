/* SPDX-License-Identifier: GPL-2.0-only */
/* A sample that outlives its hook, with all that it takes to print it. */
#pragma once

#include "event/sample.h"

/* A multiple of 8. */
size_t sample_copy_bytes(const struct sample *sample);

/*
 * Copies @sample to the start of @room, under the name @comm, which has COMM_BYTES. The copy points
 * into @room, so it cannot be moved. A chain loses its raw stack and its group's reading.
 */
struct sample *sample_copy(void *room, const struct sample *sample, const char *comm);

/* Whether two listings of one tracepoint or probe could have given these for the same hit. */
bool samples_alike(const struct sample *a, const struct sample *b);
