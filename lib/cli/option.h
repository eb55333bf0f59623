/* SPDX-License-Identifier: GPL-2.0-only */
/* One table of options drives parsing, -h and completion. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "base/writer.h"

#define OPTION_MAX_REPEATS 64

/* The value of an option that may be repeated. It has no memory to free. */
struct option_list {
	const char *at[OPTION_MAX_REPEATS];
	size_t len;
};

enum option_type {
	OPTION_TYPE_FLAG,    /* bool */
	OPTION_TYPE_COUNTER, /* int */
	OPTION_TYPE_STRING,  /* const char * */
	OPTION_TYPE_INTEGER, /* s64 */
	OPTION_TYPE_TIME,    /* u64, in nanoseconds */
	OPTION_TYPE_CHOICE,  /* int: an index into `choices` */
	OPTION_TYPE_CUSTOM,  /* whatever `parse` takes */
};

struct option_spec {
	const char *name;
	char letter;
	bool negative; /* a flag clears its member, and a counter counts down */
	enum option_type type;
	size_t offset;
	/*
	 * What the help calls its value. Completion knows EVENTS and EXPR. A string that is a LIST,
	 * COMMS or "X,..." may be repeated, and its values are joined by commas.
	 */
	const char *hint;
	const char *help;

	/*
	 * Makes the value optional, and stands in for a missing one. It must then be attached,
	 * unless it is a word that `parse` accepts.
	 */
	const char *implied;
	/* The bounds of an integer, unless both are 0. A time is either 0 or at least `min`. */
	s64 min, max;
	u64 unit_ns;		    /* of a bare number: a second, a millisecond, or 0 for 1 */
	const char *const *choices; /* ended by NULL */
	int (*parse)(const char *text, void *member, struct error *err);
};

#define OPTION(type_, options, member, name_, hint_, ...)                                        \
	{                                                                                        \
		.name = name_, .type = OPTION_TYPE_##type_, .offset = offsetof(options, member), \
		.hint = hint_, .help = __VA_ARGS__                                               \
	}

/* The help comes next. Further members, such as .letter = 'k', may follow it. */
#define OPTION_FLAG(options, member, name, ...) \
	OPTION(FLAG, options, member, name, NULL, __VA_ARGS__)
#define OPTION_COUNTER(options, member, name, ...) \
	OPTION(COUNTER, options, member, name, NULL, __VA_ARGS__)
#define OPTION_STRING(options, member, name, hint, ...) \
	OPTION(STRING, options, member, name, hint, __VA_ARGS__)
#define OPTION_INTEGER(options, member, name, hint, ...) \
	OPTION(INTEGER, options, member, name, hint, __VA_ARGS__)
#define OPTION_TIME(options, member, name, ...) \
	OPTION(TIME, options, member, name, "TIME", __VA_ARGS__)
#define OPTION_CHOICE(options, member, name, choices_, ...) \
	OPTION(CHOICE, options, member, name, NULL, __VA_ARGS__, .choices = choices_)
#define OPTION_CUSTOM(options, member, name, hint, parse_, ...) \
	OPTION(CUSTOM, options, member, name, hint, __VA_ARGS__, .parse = parse_)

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

/* The `parse` of a struct option_list. */
int option_list_add(const char *text, void *member, struct error *err);

/* "--interval MS", "--format text|json" */
void option_write_synopsis(const struct option_spec *spec, struct writer *out);
/* Writes the value as it would be typed; nothing if it is unset, or if its type has no such form. */
void option_write_value(const struct option_spec *spec, const void *values, struct writer *out);
