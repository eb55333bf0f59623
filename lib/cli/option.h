/* SPDX-License-Identifier: GPL-2.0-only */
/* Stores and shows the options that a table describes. */
#pragma once

#include <kscope/options.h>

/* A table, and the struct that its offsets refer to. */
struct option_group {
	const char *title;
	const struct option_spec *options; /* ended by {} */
	void *values;
};

typedef VEC(struct option_group) option_group_vec;

/* Declares @spec. @table may be NULL. */
#define option_for_each(spec, table) \
	for (const struct option_spec *spec = (table); spec && spec->name; spec++)

static inline bool option_takes_value(const struct option_spec *spec)
{
	return spec->type != OPTION_TYPE_FLAG && spec->type != OPTION_TYPE_COUNTER;
}

/* Stores @text, which is NULL if the option takes no value, in @values. */
int option_set(const struct option_spec *spec, void *values, const char *text, struct error *err);
/* "--interval MS", "--format text|json" */
void option_write_synopsis(const struct option_spec *spec, struct writer *out);
/* Writes the value as it would be typed; nothing if it is unset, or if its type has no such form. */
void option_write_value(const struct option_spec *spec, const void *values, struct writer *out);
