/* SPDX-License-Identifier: GPL-2.0-only */
/* One process's executable mappings. */
#pragma once

#include "base/vec.h"
#include "stack/spaces.h"

#define MAX_MAPPINGS 16384

struct space {
	VEC(struct mapping) mappings; /* sorted and disjoint; each is a user of its module */
	struct module *jit;	      /* NULL until it has anonymous code */
	u64 generation;
	u64 birth;     /* rises with each fork and exec of the run */
	u64 departure; /* which exit of the run its leader's was, from 1; 0 while that runs */
};

/* Replaces what @mapping overlaps. Returns whether any address has a new meaning. */
bool space_map(struct space *space, const struct mapping *mapping);
void space_clear(struct space *space);

/* Parses a line of /proc/PID/maps, which @event then points into. True if it maps code. */
bool parse_code_mapping(char *line, struct mmap_event *event);
