/* SPDX-License-Identifier: GPL-2.0-only */
/* One thread's tables of stacks, frames and functions, in the Firefox Profiler's format. */
#pragma once

#include "export/rows.h"
#include "export/outfile.h"
#include "export/profile_private.h"

#define FIREFOX_NONE (-1)

enum firefox_category {
	FIREFOX_OTHER,
	FIREFOX_USER,
	FIREFOX_KERNEL,
	FIREFOX_SCRIPT,
	FIREFOX_OFF_CPU,
};

struct firefox_tables;

/* @libs holds each `const struct module *` that any thread has used, in order. */
struct firefox_tables *firefox_tables_new(const struct profile *profile, struct rows *libs);
void firefox_tables_free(struct firefox_tables *tables);

/* The row of the stack table for @point, added if it is new. */
s64 firefox_tables_stack(struct firefox_tables *tables, const struct timeline_sample *point);
/* As members of the thread's object, each after a comma. */
void firefox_tables_write(const struct firefox_tables *tables, struct outfile *file);
