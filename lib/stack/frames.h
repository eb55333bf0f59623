/* SPDX-License-Identifier: GPL-2.0-only */
/* Interned frames: one for each place in the code, whichever process it was seen in. */
#pragma once

#include "symbol/modules.h"
#include "base/string_pool.h"
#include "symbol/sources.h"

#define MAX_FRAMES (1 << 19)
/* Code without frame pointers turns any number into a return address. */
#define MAX_UNMAPPED_FRAMES (1 << 15)
#define NO_FRAME UINT32_MAX
/* The note that stands for unmapped addresses beyond that limit. */
#define UNKNOWN_FRAME "[unknown]"

struct frame_entry {
	struct frame frame;
	bool caller;
	u64 version; /* tells apart the pieces of code that one address of a module has held */
	u64 named_version;	  /* names_version() of its module when it was named; 0 before */
	struct frame_entry *next; /* of the same module */
	u32 first_inlined, nr_inlined; /* the frames inlined here have consecutive ids */
};

/* What the frames of one module share. */
struct frame_group {
	struct frame_entry *first;
	size_t nr_unnamed;
	const char *problem;	     /* module_problem() */
	const char *sources_problem; /* module_find_sources() */
	u64 problem_version;	     /* of its module, when `problem` was found */
	bool has_ambiguous_names;
};

struct frames {
	struct modules *modules;
	struct module_watcher watcher;
	bool inlines;

	VEC(struct frame_entry *) by_id;
	struct hash by_key;	       /* struct digest to id */
	struct hash by_kernel_address; /* a cache in front of kallsyms */
	struct hash groups;	       /* by module */
	struct string_pool strings;
	size_t nr_unmapped;
	bool kernel_unnamed;
};

static inline bool has_expired(u64 expires_ns)
{
	return expires_ns != UINT64_MAX && clock_ns(CLOCK_MONOTONIC_COARSE) >= expires_ns;
}

void frames_init(struct frames *frames, struct modules *modules, bool inlines);
void frames_free(struct frames *frames);

/* Each returns a frame's id, or NO_FRAME if there is no room for a new one. */
u32 frames_user(struct frames *frames, struct space *space, u64 address, bool caller);
/* If that code can be unloaded, lowers @expires_ns to when it must be looked up again. */
u32 frames_kernel(struct frames *frames, u64 address, bool caller, u64 *expires_ns);
u32 frames_text(struct frames *frames, enum frame_kind kind, const char *text, const char *file,
		unsigned int line);
/* The note "[truncated]". */
u32 frames_cut(struct frames *frames, enum cut_cause cause);
/* For an address in no mapping. */
u32 frames_unmapped(struct frames *frames, u64 address);
/* For a frame of a module that a recording describes. It keeps the name that it is given. */
u32 frames_recorded(struct frames *frames, const struct frame *frame, u64 version);
/* A copy of @frame that no look-up finds, or NULL if there is no room. */
struct frame_entry *frames_add(struct frames *frames, const struct frame *frame);

/*
 * Frees each frame whose entry in @ids is NO_FRAME, and puts the new ids of the others there. Their
 * strings move. Returns whether it also freed modules.
 */
bool frames_sweep(struct frames *frames, u32 *ids);

/* Names the frames of @ids, and appends each after those that are inlined into it. */
void frames_expand(struct frames *frames, const u32 *ids, size_t nr_ids, frame_vec *out);
void frames_name_module(struct module_watcher *watcher, struct module *module);
/* Fills @chain as module_find_sources() does, and notes what was missing. */
void frames_find_sources(struct frames *frames, const struct frame *frame, source_vec *chain);
/* Gives @entry its line and its inlined frames. */
void frames_set_sources(struct frames *frames, struct frame_entry *entry, const source_vec *chain);
/* Adds to @lines, and leaves them sorted and distinct. With @sources, missing lines count too. */
void frames_shortcomings(const struct frames *frames, bool sources, string_vec *lines);
