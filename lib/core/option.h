/* SPDX-License-Identifier: GPL-2.0-only */
/* One table of options drives parsing, -h and completion. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

enum option_type {
	OPTION_TYPE_FLAG,    /* bool */
	OPTION_TYPE_STRING,  /* const char * */
	OPTION_TYPE_INTEGER, /* s64 */
	OPTION_TYPE_TIME,    /* u64, in nanoseconds */
};

struct option_spec {
	const char *name;
	char letter;
	enum option_type type;
	size_t offset;
	const char *hint; /* what the help calls its value */
	const char *help;
};

#define OPTION(type_, options, member, name_, hint_, help_, ...)                                 \
	{                                                                                        \
		.name = name_, .type = OPTION_TYPE_##type_, .offset = offsetof(options, member), \
		.hint = hint_, .help = help_, __VA_ARGS__                                        \
	}

/* Further members, such as .letter = 'k', may follow the help. */
#define OPTION_FLAG(options, member, name, ...) \
	OPTION(FLAG, options, member, name, NULL, __VA_ARGS__)
#define OPTION_STRING(options, member, name, hint, ...) \
	OPTION(STRING, options, member, name, hint, __VA_ARGS__)
#define OPTION_INTEGER(options, member, name, hint, ...) \
	OPTION(INTEGER, options, member, name, hint, __VA_ARGS__)
#define OPTION_TIME(options, member, name, ...) \
	OPTION(TIME, options, member, name, "TIME", __VA_ARGS__)
