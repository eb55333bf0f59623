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
