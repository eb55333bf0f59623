/* SPDX-License-Identifier: GPL-2.0-only */
/* The one-line files of /sys and /proc/sys. */
#pragma once

#include "base/util.h"

/* The first line of @directory/@name without its newline, or NULL. Free it. */
char *file_read_line(const char *directory, const char *name);
/* The decimal number that the line starts with, which cannot be negative; or a negative errno. */
s64 file_read_number(const char *directory, const char *name);
