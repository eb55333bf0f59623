/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * For a profiler that opens files itself. kscope often runs as root, beside users and filesystems
 * that it cannot trust, so a plain open() will not do.
 */
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <kscope/base.h>

/* ==== Files to write ==== */
/*
 * Every path that the user names for kscope to write or replay is resolved here, a part at a time,
 * so that no other user can redirect it. The fs.protected_* sysctls may be off, and cover less.
 *
 * - In a directory that others may write, another user's link or file is refused, and so is a file
 *   with a second name, which may be a hard link to anything.
 * - Elsewhere, root follows another user's link only to what that user owns.
 */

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

/*
 * Returns a descriptor. Refuses a file that text would spoil: a profile, a database, a program.
 * Without @wait, a FIFO that has no reader is an error. @option names the file in a message.
 */
int log_file_open(const char *path, const char *option, bool wait, struct error *err);

/* ==== A target's files ==== */
/*
 * Files that belong to a target, and so may lie on a filesystem that has stopped answering. What
 * the kernel has cached is done directly, and all else is an errand, which can fail with
 * -ETIMEDOUT.
 *
 * Even close() waits for a FUSE server, so only a file on a local disk is really opened here. For
 * any other the descriptor is O_PATH. kscope defines pread() and fstat() itself, for libelf's sake
 * too, and they work on both kinds. So do close() and /proc/self/fd/N; nothing else may be used.
 */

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

/* ==== Shared libraries ==== */
/*
 * Libraries that are loaded when they are used, so that no other run pays for their start-up.
 *
 *	#define ZIP_SYMBOLS(X) X(zip_open) X(zip_close)
 *	DEFINE_LIBRARY(zip_api, ZIP_SYMBOLS, "libzip.so.4", "libzip4")
 *
 * defines struct zip_api, with a typed pointer for each function or variable, and zip_api_load().
 */

/* Fills @pointers, in order. @package is the Debian package that an error suggests. Never unloaded. */
int library_load(const char *file, const char *package, const char *const *symbols, void *pointers,
		 struct error *err);

#define LIBRARY_POINTER(symbol) typeof(symbol) *symbol;
#define LIBRARY_NAME(symbol) #symbol,

#define DEFINE_LIBRARY(tag, SYMBOLS, file, package)                                  \
	struct tag {                                                                 \
		SYMBOLS(LIBRARY_POINTER)                                             \
	};                                                                           \
	static inline int tag##_load(struct tag *api, struct error *err)             \
	{                                                                            \
		static const char *const symbols[] = { SYMBOLS(LIBRARY_NAME) NULL }; \
		return library_load(file, package, symbols, api, err);               \
	}
