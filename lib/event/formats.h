/* SPDX-License-Identifier: GPL-2.0-only */
/* The tracepoints of a machine: those in tracefs, or with --input those in the file. */
#pragma once

#include <kscope/machine.h>

struct tep_event;

/* Appends every "sys:name", in byte order. */
int machine_list_events(const struct machine *machine, string_vec *names, struct error *err);
/* The parsed format, which @machine owns. -ENOENT if there is no such event. */
int machine_load_format(struct machine *machine, const char *system, const char *name,
			struct tep_event **format, struct error *err);

/* Likewise, for one of the file's events that has a format. */
int machine_load_stored_format(struct machine *machine, struct stored_event *stored,
			       struct tep_event **format, struct error *err);

/* The values that a tracepoint's print format shows, with __print_flags(), as each of @labels. */
int machine_find_flags(const struct machine *machine, const char *system, const char *name,
		       const char *const *labels, size_t count, u64 *values, struct error *err);
