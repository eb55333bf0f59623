/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Files that belong to a target, and so may lie on a filesystem that has stopped answering. What the
 * kernel has cached is done directly, and all else is an errand, which can fail with -ETIMEDOUT.
 *
 * Even close() waits for a FUSE server, so only a file on a local disk is really opened here. For
 * any other the descriptor is O_PATH. kscope defines pread() and fstat() itself, for libelf's sake
 * too, and they work on both kinds. So do close() and /proc/self/fd/N; nothing else may be used.
 */
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include "base/util.h"

#define STALLED_FILESYSTEM "its filesystem does not answer"

/* An O_PATH descriptor or a negative errno. Unless @root is AT_FDCWD, no link leads out of it. */
int open_in_root(int root, const char *path);
/* Likewise, but for reading. What is not a regular file is never opened. */
int open_regular(int root, const char *path);

/* As stat() and lstat(), but they fail with a negative errno. */
int guarded_stat(const char *path, struct stat *status);
int guarded_lstat(int root, const char *path, struct stat *status);
bool is_directory(const char *path);
/* As realpath(@path, NULL). */
char *guarded_realpath(const char *path);

/* The magic number of the filesystem, or a negative errno. */
s64 guarded_filesystem(int fd);
/* Whether a read of @fd, which came from open_regular(), has ever timed out. */
bool guarded_timed_out(int fd);
