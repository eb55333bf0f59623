/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * An errand is a system call that runs in a helper process, because it may never return: on a stalled
 * mount, or behind a lock that a stuck process holds. A thread would not do, since one that waits for
 * a FUSE server cannot be killed, and keeps its whole process from exiting.
 *
 * The caller waits for the answer. If the helper sleeps for ERRAND_PATIENCE_MS instead, it is left
 * behind, and all errands to that place fail at once until it wakes.
 */
#pragma once

#include <kscope/base.h>

#define ERRAND_BYTES (256 << 10)
#define ERRAND_PATIENCE_MS 1000
#define ERRAND_DISK_PATIENCE_MS 4000

/* The scope of a stall: when one call to it hangs, the others would too. */
enum errand_place_kind { ERRAND_NONE, ERRAND_FILESYSTEM, ERRAND_PATH, ERRAND_PROCESS };

struct errand_place {
	enum errand_place_kind kind;
	u64 id;
};

struct errand {
	/*
	 * Runs in a copy of kscope that was made at any time, so it must not allocate, or follow a
	 * pointer. @buffer has ERRAND_BYTES, and starts with the caller's text.
	 */
	s64 (*run)(const struct errand *errand, char *buffer);
	struct errand_place place;
	int fd;		  /* lent to `run`, unless it is negative */
	u64 reopen_inode; /* if set, `fd` is O_PATH, and `run` gets that file open for reading */
	bool gives_fd;	  /* the result is a descriptor, and not the length of what is in @buffer */
	bool on_disk;	  /* it waits for a local disk, which is more often slow than dead */
	u64 offset, len, flags;
};

/* What `run` returned, or -ETIMEDOUT. @text and @answer may be NULL. */
s64 errand_run(const struct errand *errand, const char *text, void *answer);

/* Unless events are waiting to be read, a disk gets ERRAND_DISK_PATIENCE_MS. */
void errand_set_hurried(bool hurried);

/* Counts the errands that failed with -ETIMEDOUT, so a caller can tell that a library met one. */
u64 errand_timeouts(void);
/* Counts the stalled places that answered after all. */
u64 errand_recoveries(void);

/* Opens the file behind any descriptor for reading, in this process. Fails with a negative errno. */
int reopen_for_reading(int fd);

/*
 * For a child that may outlive kscope: moves @socket to @socket_fd, and lets go of every other
 * descriptor, since someone may be waiting for those to close. No signal but SIGKILL reaches it.
 */
bool become_helper(const char *name, int socket, int socket_fd);
/* False while it runs, or waits for a CPU. */
bool helper_is_asleep(pid_t pid);
