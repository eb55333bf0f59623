/* SPDX-License-Identifier: GPL-2.0-only */
/* --export and --flame-graph: a profile's files. */
#pragma once

#include <kscope/report.h>

struct profile;

/* Of an --export that is no profile, and that never comes here. */
#define RECORDING_SUFFIX ".ks"

struct exports;

struct export_options {
	const char *const *paths; /* each --export; the suffix picks the format */
	size_t nr_paths;
	const char *flame_graph; /* --flame-graph NAME, or NULL; "" means @text */
	struct writer *text;	 /* NULL if stdout holds JSON */
	bool intervals;		 /* -i, even if the run ends before the first one does */
	const char *by_default;	 /* the one of `paths` that the user did not name, or NULL */
};

/* The suffix of the format that @path names, or "". */
const char *export_suffix(const char *path);

/* Refuses a wrong suffix or an unwritable path now, and leaves existing files as they are. */
int exports_open(const struct export_options *options, struct exports **opened, struct error *err);
void exports_free(struct exports *exports);

/* Whether one of them would take the place of the file that @fd is open on. */
bool exports_replace(const struct exports *exports, int fd);

/* The .pftrace, or NULL. It is written as the run goes, so exports_write() leaves it alone. */
struct outfile *exports_trace(const struct exports *exports);
/* Whether there is any other. */
bool exports_need_profile(const struct exports *exports);
/* Whether any of them needs profile_spec.timeline. */
bool exports_need_timeline(const struct exports *exports);

/* Before each of the two below: when the interval ends. @stamp serves if @wall_ns is 0. */
void exports_set_time(struct exports *exports, u64 wall_ns, u64 stamp);
/* With -i: --flame-graph gets what was added since the last call, under date and time frames. */
int exports_end_interval(struct exports *exports, struct profile *profile, struct error *err);

/*
 * Writes each file under a temporary name, then renames it, and appends its path to @written. One
 * that fails does not keep the others from being written.
 */
int exports_write(struct exports *exports, struct profile *profile, string_vec *written,
		  struct error *err);
