// SPDX-License-Identifier: GPL-2.0-only
#include "target/disk.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <kscope/files.h>

#define KERNEL_MINOR_BITS 20

/* A partition's number says nothing of its disk's: NVMe takes them from another major. */
int disk_read_sysfs(const char *directory, struct disk_range *range, struct error *err)
{
	bool partition = file_read_number(directory, "partition") > 0;
	__autofree char *disk = xasprintf("%s%s", directory, partition ? "/.." : "");
	__autofree char *number = file_read_line(disk, "dev"), *queues = xasprintf("%s/mq", disk);
	s64 start = partition ? file_read_number(directory, "start") : 0;
	s64 size = partition ? file_read_number(directory, "size") : 0;
	const char *colon = number ? strchr(number, ':') : NULL;

	if (!colon || start < 0 || size < 0)
		return error_system(err, -ENODEV, "%s describes no disk", directory);
	if (!is_directory(queues))
		return error_usage(err,
				   "it has no request queue, as with device-mapper, RAID and zram; "
				   "name a disk below it, which lsblk -s lists");
	*range = (struct disk_range){
		.dev = strtoul(number, NULL, 10) << KERNEL_MINOR_BITS |
		       strtoul(colon + 1, NULL, 10),
		.first_sector = start,
		.end_sector = start + size,
	};
	return 0;
}

int disk_resolve(const char *path, struct disk_range *range, struct error *err)
{
	__autofree char *in_dev = xasprintf("/dev/%s", path);
	bool as_given = strchr(path, '/') || (access(in_dev, F_OK) < 0 && access(path, F_OK) == 0);
	const char *full = as_given ? path : in_dev;
	__autofree char *directory = NULL;
	struct stat status;
	int r;

	if (stat(full, &status) < 0)
		return error_usage(err, "cannot find the device %s: %m; lsblk lists the disks",
				   full);
	if (S_ISCHR(status.st_mode))
		return error_usage(
			err, "%s is a character device, not a block device; lsblk lists the disks",
			full);
	if (!S_ISBLK(status.st_mode))
		return error_usage(err, "%s is not a block device; df shows the one that holds it",
				   full);
	directory = xasprintf(DISK_SYSFS "/%u:%u", major(status.st_rdev), minor(status.st_rdev));
	r = disk_read_sysfs(directory, range, err);
	if (r < 0)
		error_prefix(err, "cannot trace %s", full);
	return r;
}
