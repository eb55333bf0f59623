/* SPDX-License-Identifier: GPL-2.0-only */
/* A block device, as the block layer's events see it: a range of a whole disk. */
#pragma once

#include "base/error.h"

#define DISK_SYSFS "/sys/dev/block"

struct disk_range {
	u32 dev;		      /* of the whole disk, in the kernel's own encoding */
	u64 first_sector, end_sector; /* both 0 for all of it */
};

/* @path may leave out "/dev/". Refuses a device that has no requests of its own. */
int disk_resolve(const char *path, struct disk_range *range, struct error *err);
/* Likewise, from its directory under DISK_SYSFS. */
int disk_read_sysfs(const char *directory, struct disk_range *range, struct error *err);
