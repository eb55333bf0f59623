/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The tracepoints of the running kernel. tracefs is mounted if it has to be. Code that may run with
 * --input asks formats.h instead.
 */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "base/writer.h"

/* Appends every "sys:name", in byte order. */
int tracefs_list_events(string_vec *names, struct error *err);

/* Appends the text of an event's format file. */
int tracefs_write_format(const char *system, const char *name, struct writer *out,
			 struct error *err);

/* The number that selects an event in perf_event_attr.config. */
int tracefs_read_id(const char *system, const char *name, u64 *id, struct error *err);

/* The path of a file at the top of tracefs, for the caller to free. */
int tracefs_path(const char *file, char **path, struct error *err);
