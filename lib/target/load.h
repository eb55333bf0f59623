/* SPDX-License-Identifier: GPL-2.0-only */
/* The machine's CPU times, clock speeds and free memory, from /proc and /sys. */
#pragma once

#include <kscope/timeline.h>

/* Replaces the contents of @load. @root, which is "" but in tests, precedes each path. */
void load_read(struct load *load, const char *root);
