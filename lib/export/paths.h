/* SPDX-License-Identifier: GPL-2.0-only */
/* A profile as paths of names, from the thread's down to the innermost frame's. */
#pragma once

#include <time.h>

#include "export/names.h"
#include "export/profile_private.h"

enum path_style {
	PATHS_FOLDED,  /* bare names, without semicolons */
	PATHS_OFFSETS, /* NAME+0xOFFSET */
	PATHS_PICTURE, /* bare names, told apart by their kind */
};

enum label_kind {
	LABEL_OTHER, /* a thread, a time or a note; everything, unless PATHS_PICTURE */
	LABEL_USER,
	LABEL_KERNEL,
	LABEL_INLINED,
	LABEL_SCRIPT,
	LABEL_OFF_CPU,
	NR_LABEL_KINDS,
};

struct label {
	u32 name : 29; /* in paths.names, escaped as for a terminal */
	u32 kind : 3;
};

struct path {
	size_t first; /* in paths.labels */
	u32 depth;
	u64 weight, off_cpu_weight;
};

struct paths {
	enum path_style style;
	VEC(struct path) all;
	VEC(struct label) labels;
	struct names names;
	struct hash frame_labels; /* frame.id to struct label */
};

void paths_init(struct paths *paths, enum path_style style);
void paths_free(struct paths *paths);

/* The two outermost frames of an interval's stacks. */
struct interval_end {
	char date[32], time[32];
};

/* The whole profile; or with @ended, what is not yet reported, under that date and time. */
void paths_add(struct paths *paths, const struct profile *profile,
	       const struct interval_end *ended);
/* Sorts by name and merges equal paths. In a picture, a path directly precedes its extensions. */
void paths_sort(struct paths *paths);
/* How many labels the two start with in common. */
u32 paths_shared(const struct paths *paths, const struct path *a, const struct path *b);

static inline struct label path_label(const struct paths *paths, const struct path *path, u32 level)
{
	return paths->labels.at[path->first + level];
}

static inline const char *label_text(const struct paths *paths, struct label label)
{
	return paths->names.strings.at[label.name];
}
