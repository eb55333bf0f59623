/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A function that fails returns a negative errno and describes the failure in a struct error: the
 * cause, then the remedy. Only main() prints it, so a caller is free to try something else.
 */
#pragma once

#include "base/util.h"

enum {
	STATUS_FAILED = 1, /* the kernel refused or lacks something; output could not be written */
	STATUS_USAGE = 2,  /* the command line is wrong */
	STATUS_NOT_EXECUTABLE = 126,
	STATUS_NOT_FOUND = 127,
};

/* Starts as zeroes. `text` may have several lines, and no final newline. */
struct error {
	int status;
	char *text;
};

void error_clear(struct error *err);
#define __autoerror __cleanup(error_clear)

__printf(3, 4) void error_set(struct error *err, int status, const char *format, ...);

/* Both replace an earlier message, which their arguments may still refer to. */
#define error_usage(err, ...) (error_set(err, STATUS_USAGE, __VA_ARGS__), -EINVAL)
/* @code is a negative errno, and the result. */
#define error_system(err, code, ...)                        \
	({                                                  \
		int code_ = (code);                         \
		error_set(err, STATUS_FAILED, __VA_ARGS__); \
		code_ < 0 ? code_ : -EIO;                   \
	})

/* Puts "CONTEXT: " before the message. */
__printf(2, 3) void error_prefix(struct error *err, const char *format, ...);
__printf(2, 3) void error_append(struct error *err, const char *format, ...);
/* Adds two lines: @text, and a caret under @len bytes from @offset. */
void error_point_at(struct error *err, const char *text, size_t offset, size_t len);
