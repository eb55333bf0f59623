/* SPDX-License-Identifier: GPL-2.0-only */
/* One process's executable mappings. */
#pragma once

#include "runtime/runtime.h"
#include "stack/spaces.h"

#define MAX_MAPPINGS 16384

struct space {
	VEC(struct mapping) mappings; /* sorted and disjoint; each is a user of its module */
	struct module *generated;     /* its anonymous code; NULL until it has any */
	const struct module *program; /* if its exec was seen; only to be compared with */
	bool just_executed;
	pid_t pid; /* whose memory may be read; 0 in a recording (see symbol/offline.h) */
	runtime_vec runtimes;
	u64 next_rescan_ns, rescan_pause_ns; /* see spaces_find_moved_code() */
	u64 generation;
	u64 serial;	 /* rises with each fork and exec of the run */
	u64 exit_number; /* counts the exits of leaders, from 1; 0 while its own runs */
};

/* Replaces what @mapping overlaps. Returns whether any address now has other code. */
bool space_map(struct space *space, const struct mapping *mapping);
/* Likewise for anonymous code; but where a file's code was, this may be a copy of that. */
bool space_map_anonymous(struct space *space, u64 start, u64 end);
bool space_overlaps(const struct space *space, u64 start, u64 end);
void space_clear(struct space *space);
/* For a runtime: its state in @space, which is zeroed if it is new. */
void *space_attach(struct space *space, const struct runtime_ops *ops);

/* Parses a line of /proc/PID/maps, which @event then points into. */
bool parse_mapping(char *line, struct mmap_event *event, bool *is_code);
/* Likewise, but true only if it maps code. */
bool parse_code_mapping(char *line, struct mmap_event *event);
