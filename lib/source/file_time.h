/* SPDX-License-Identifier: GPL-2.0-only */
/* A time in a file of samples, as --from and --to name it. */
#pragma once

#include <kscope/options.h>
#include "event/clock.h"

/* "1.5s" from the start, "@8123.25" as events are stamped, or "[2026-03-01 ]14:03:07.5". */
int file_time_parse(const char *text, void *member, struct error *err);
/* On @clock, for a file that starts at @start_ns. It is never earlier than that. */
u64 file_time_resolve(const struct file_time *when, const struct event_clock *clock, u64 start_ns);
