/* SPDX-License-Identifier: GPL-2.0-only */
/* A block device, as the block layer's events see it: a range of a whole disk. */
#pragma once

#include <kscope/machine.h>

#define DISK_SYSFS "/sys/dev/block"

/* Like disk_resolve(), from its directory under DISK_SYSFS. */
int disk_read_sysfs(const char *directory, struct disk_range *range, struct error *err);
