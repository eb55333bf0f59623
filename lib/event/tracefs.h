/* SPDX-License-Identifier: GPL-2.0-only */
/* The tracepoints of this kernel. tracefs is mounted if it has to be. */
#pragma once

#include "event/machine.h"

struct tep_event;

/* Appends every "sys:name", in byte order. */
int tracefs_list_events(string_vec *names, struct error *err);

/* The parsed format, which @machine owns. -ENOENT if there is no such event. */
int tracefs_load_format(struct machine *machine, const char *system, const char *name,
			struct tep_event **format, struct error *err);

/* Appends the text of an event's format file. */
int tracefs_write_format(const char *system, const char *name, struct writer *out,
			 struct error *err);

/* The number that selects an event in perf_event_attr.config. */
int tracefs_read_id(const char *system, const char *name, u64 *id, struct error *err);

/* The path of a file at the top of tracefs, for the caller to free. */
int tracefs_path(const char *file, char **path, struct error *err);

/* The values that a tracepoint's print format shows, with __print_flags(), as each of @labels. */
int tracefs_find_flags(const char *system, const char *name, const char *const *labels,
		       size_t count, u64 *values, struct error *err);
