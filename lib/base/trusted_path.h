/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Every path that the user names for kscope to write or replay is resolved here, a part at a time,
 * so that no other user can redirect it. The fs.protected_* sysctls may be off, and cover less.
 *
 * - In a directory that others may write, another user's link or file is refused, and so is a file
 *   with a second name, which may be a hard link to anything.
 * - Elsewhere, root follows another user's link only to what that user owns.
 */
#pragma once

#include <sys/stat.h>

#include "base/util.h"

/* The error for a path that breaks a rule. No file system gives this one. */
#define EUNTRUSTED EKEYREJECTED

/* Where a path leads. Starts as TRUSTED_PATH_INIT. */
struct trusted_path {
	bool for_code; /* set it to refuse another user's directory in a shared one, too */
	int dir_fd;    /* O_PATH */
	char *name;    /* in that directory; NULL for a link of /proc, as /dev/stdout leads to */
	int fd;	       /* O_PATH; negative if nothing has that name yet */
	struct stat status; /* of `fd`, or else of the directory */
};

#define TRUSTED_PATH_INIT ((struct trusted_path){ .dir_fd = -1, .fd = -1 })

/* Root, this process's user, and whoever ran sudo. */
bool user_is_trusted(uid_t user);

int trusted_path_find(const char *path, struct trusted_path *found);
void trusted_path_free(struct trusted_path *found);
/* Opens the very file that was found, whatever has its name by now. */
int trusted_path_reopen(const struct trusted_path *found, int flags);

/*
 * Like open(), but returns a negative errno. A new file may come to hold kernel addresses, so it
 * has mode 0600. Under sudo it belongs to the user who ran that.
 */
int trusted_open(const char *path, int flags);

/* For refusing two results that would go to one file. */
bool same_regular_file(int fd, int other_fd);

/* strerror(-@code), which also knows -EUNTRUSTED. */
const char *trusted_strerror(int code);
