/* SPDX-License-Identifier: GPL-2.0-only */
/* Shell commands made from a format, in which %s and %c values are data and never code. */
#pragma once

#include <kscope/base.h>

struct format;

#define SHELL_COMMAND_MAX 4095

/* Starts as zeroes. */
struct shell {
	u64 abandoned; /* commands that an ending signal left not run, or not waited for */
};

/* Reads the whole of @format, and sets its `problem` if it cannot make a safe command. */
void shell_check(struct format *format);

/*
 * Runs the command, after what @out holds and with its descriptor as stdout. Returns the wait
 * status, or -1 if the command is too long, cannot be started, has a problem or is abandoned.
 */
s64 shell_run(struct shell *shell, struct format *format, struct writer *out);
