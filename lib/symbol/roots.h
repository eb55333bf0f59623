/* SPDX-License-Identifier: GPL-2.0-only */
/* Opens files as other processes see them, also once those have gone. */
#pragma once

#include <kscope/base.h>

#define MAX_ROOTS 32

struct root {
	int fd;
	u64 mount_id, inode;
};

/* The root directories, other than kscope's own, that processes were last seen in; newest last. */
struct roots {
	struct root own;
	VEC(struct root) others;
	struct downloads *downloads; /* the last place to look for a debug file */
	struct offline *offline;     /* NULL unless the processes are those of a recording */
};

void roots_init(struct roots *roots);
void roots_free(struct roots *roots);

/* The root of @pid, borrowed until the next call: AT_FDCWD if it is kscope's, or a negative errno. */
int roots_remember(struct roots *roots, pid_t pid);

/* As open_regular(), for a path from a recording: a file of /proc or /sys can block or act when read. */
int open_recorded_path(int root, const char *path);
