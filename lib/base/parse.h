/* SPDX-License-Identifier: GPL-2.0-only */
/* Numbers and times as people type them. Each parser takes the whole of @text, or fails. */
#pragma once

#include "base/error.h"

/* Decimal, 0x hex or 0 octal, within [@min, @max]. */
int parse_integer(const char *text, s64 min, s64 max, s64 *value, struct error *err);

/* A decimal number, maybe with a fraction, then ns, us, ms, s, m or h; @unit_ns if it has none. */
int parse_time(const char *text, u64 unit_ns, u64 *ns, struct error *err);
