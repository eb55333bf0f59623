/* SPDX-License-Identifier: GPL-2.0-only */
/* The file that a running target means by a path. */
#pragma once

#include <kscope/target.h>

/*
 * The one that a process of @target has mapped under that name, even if it has since been replaced;
 * else the one in the process's own root. -ENOENT if the path means to it what it means to kscope.
 */
int probe_file_of_target(const struct target *target, const char *path);
