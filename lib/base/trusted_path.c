// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include <kscope/files.h>

/* As in the kernel. */
#define MAX_LINKS 40

/* 0 unless this is root, under sudo. */
static uid_t sudo_user(void)
{
	return geteuid() ? 0 : strtoul(getenv("SUDO_UID") ?: "", NULL, 10);
}

bool user_is_trusted(uid_t user)
{
	return !user || user == geteuid() || user == sudo_user();
}

void trusted_path_free(struct trusted_path *found)
{
	close_fd(&found->dir_fd);
	close_fd(&found->fd);
	free(TAKE(found->name));
}

/* Ordinary users share a group's directory on purpose, unless it is sticky. */
static bool is_shared(const struct stat *directory)
{
	if (directory->st_mode & S_IWOTH)
		return true;
	/* With a umask of 002, a user's directories are writable by that user's private group. */
	if (directory->st_uid && directory->st_uid == sudo_user() &&
	    directory->st_gid == directory->st_uid)
		return false;
	return directory->st_mode & S_IWGRP && (!geteuid() || directory->st_mode & S_ISVTX);
}

static bool may_be_planted(const struct stat *directory, const struct stat *entry)
{
	bool foreign = !user_is_trusted(directory->st_uid);

	if (is_shared(directory) && !user_is_trusted(entry->st_uid) &&
	    entry->st_uid != directory->st_uid)
		return true;
	return !S_ISDIR(entry->st_mode) && entry->st_nlink > 1 &&
	       (is_shared(directory) || (foreign && entry->st_uid != directory->st_uid));
}

static bool is_in_proc(int fd)
{
	struct statfs system;

	return fstatfs(fd, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

static int open_entry(struct trusted_path *at, int flags)
{
	close_fd(&at->fd);
	at->fd = openat(at->dir_fd, at->name, O_PATH | O_CLOEXEC | flags);
	return at->fd < 0 || fstat(at->fd, &at->status) ? -errno : 0;
}

static int walk(struct trusted_path *at, const char *path, unsigned int *nr_links);

static int follow(struct trusted_path *at, unsigned int *nr_links)
{
	uid_t owner = at->status.st_uid;
	__autofree char *target = NULL;
	int r;

	/* The kernel makes these, and their text need not be a path. */
	if (is_in_proc(at->fd)) {
		r = open_entry(at, 0);
		free(TAKE(at->name));
		return r;
	}
	if (++*nr_links > MAX_LINKS)
		return -ELOOP;
	target = xcalloc(1, PATH_MAX + 1);
	if (readlinkat(at->fd, "", target, PATH_MAX) < 0)
		return -errno;
	r = walk(at, target, nr_links);
	if (r == 0 && !geteuid() && !user_is_trusted(owner) && at->status.st_uid != owner)
		return -EUNTRUSTED;
	return r;
}

/* Looks up at->name in at->dir_fd. */
static int step(struct trusted_path *at, unsigned int *nr_links)
{
	struct stat directory;
	int r;

	if (fstat(at->dir_fd, &directory))
		return -errno;
	r = open_entry(at, O_NOFOLLOW);
	if (r == -ENOENT) {
		at->status = directory;
		return 0;
	}
	if (r < 0)
		return r;
	if ((at->for_code || !S_ISDIR(at->status.st_mode)) &&
	    may_be_planted(&directory, &at->status))
		return -EUNTRUSTED;
	return S_ISLNK(at->status.st_mode) ? follow(at, nr_links) : 0;
}

static int enter(struct trusted_path *at, int from, const char *name)
{
	/* O_DIRECTORY makes even O_PATH mount an automount point. */
	int fd = openat(from, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (fd < 0)
		return -errno;
	close_fd(&at->dir_fd);
	at->dir_fd = fd;
	return 0;
}

/* A relative @path starts at at->dir_fd. */
static int walk(struct trusted_path *at, const char *path, unsigned int *nr_links)
{
	int r = *path == '/' ? enter(at, AT_FDCWD, "/") : 0;

	while (r == 0) {
		size_t len = strcspn(path += strspn(path, "/"), "/");

		free(at->name);
		at->name = len ? xstrndup(path, len) : xstrdup(".");
		path += len;
		r = step(at, nr_links);
		if (r < 0 || !*path)
			break;
		r = at->name ? enter(at, at->dir_fd, at->name) : enter(at, at->fd, ".");
	}
	return r;
}

int trusted_path_find(const char *path, struct trusted_path *found)
{
	unsigned int nr_links = 0;
	int r = !*path ? -ENOENT : *path == '/' ? 0 : enter(found, AT_FDCWD, ".");

	return r ?: walk(found, path, &nr_links);
}

int trusted_path_reopen(const struct trusted_path *found, int flags)
{
	__autofree char *self = xasprintf("/proc/self/fd/%d", found->fd);
	int fd;

	if (found->fd < 0)
		return -ENOENT;
	fd = open(self, (flags & ~(O_CREAT | O_NOFOLLOW)) | O_NOCTTY | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

static int open_once(const char *path, int flags)
{
	__cleanup(trusted_path_free) struct trusted_path found = TRUSTED_PATH_INIT;
	int fd = trusted_path_find(path, &found);

	if (fd < 0)
		return fd;
	if (!(flags & O_CREAT) || (found.fd >= 0 && !(flags & O_EXCL)))
		return trusted_path_reopen(&found, flags);
	if (!found.name)
		return -EEXIST;
	fd = openat(found.dir_fd, found.name, flags | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return -errno;
	/* Where the file system has no owners to change, it stays as it is. */
	if (sudo_user() && fchown(fd, sudo_user(), -1))
		errno = 0;
	return fd;
}

int trusted_open(const char *path, int flags)
{
	int fd = open_once(path, flags);

	/* Two runs may create one log at the same moment. */
	return fd == -EEXIST ? open_once(path, flags) : fd;
}

bool same_regular_file(int fd, int other_fd)
{
	struct stat a, b;

	return fstat(fd, &a) == 0 && fstat(other_fd, &b) == 0 && S_ISREG(a.st_mode) &&
	       a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

const char *trusted_strerror(int code)
{
	return code == -EUNTRUSTED ?
		       "it leads through a link or file that another user may have put there" :
		       strerror(-code);
}
