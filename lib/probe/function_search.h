/* SPDX-License-Identifier: GPL-2.0-only */
/* Resolves function names and globs to the places to probe, or explains why there are none. */
#pragma once

#include <kscope/base.h>

/* The length of the first entry of @list. Commas between brackets or quotes do not end it. */
size_t function_entry_len(const char *list);
/* Whether @name, which is no glob, selects @symbol: also a mangled form, an instance or a copy. */
bool function_name_matches(const char *name, const char *symbol);
