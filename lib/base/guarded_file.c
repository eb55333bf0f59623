// SPDX-License-Identifier: GPL-2.0-only
/* The C library's headers would define pread() inline, or under another name. */
#undef _FORTIFY_SOURCE
#undef _FILE_OFFSET_BITS
#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <sys/vfs.h>

#include <kscope/files.h>
#include "base/errand.h"

/* By descriptor. libelf does not say why a read failed. */
static VEC(bool) timed_out;

bool guarded_timed_out(int fd)
{
	return (size_t)fd < timed_out.len && timed_out.at[fd];
}

static int set_timed_out(int fd, bool value)
{
	while (value && timed_out.len <= (size_t)fd)
		vec_push(&timed_out, false);
	if ((size_t)fd < timed_out.len)
		timed_out.at[fd] = value;
	return fd;
}

static s64 or_errno(s64 result)
{
	return result < 0 ? -errno : result;
}

static s64 to_errno(s64 result)
{
	if (result >= 0)
		return result;
	errno = -result;
	return -1;
}

static int cached_status(int fd, struct statx *status)
{
	return or_errno(
		statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BASIC_STATS, status));
}

/*
 * fstatfs() would ask the server. The flags of chattr(1) tell as much: ext4, XFS, Btrfs, ZFS and
 * tmpfs have them, FUSE and network filesystems do not, and overlayfs answers as the file's layer.
 */
static bool is_local(const struct statx *status)
{
	return status->stx_attributes_mask & STATX_ATTR_NODUMP;
}

static struct errand_place filesystem_of(const struct statx *status)
{
	return (struct errand_place){ ERRAND_FILESYSTEM,
				      makedev(status->stx_dev_major, status->stx_dev_minor) };
}

static s64 filesystem_type(const struct errand *errand, char *buffer)
{
	struct statfs filesystem;

	return fstatfs(errand->fd, &filesystem) < 0 ? -errno : (s64)(u32)filesystem.f_type;
}

s64 guarded_filesystem(int fd)
{
	struct errand errand = { filesystem_type, .fd = fd };
	struct statx status;
	int r = cached_status(fd, &status);

	if (r < 0)
		return r;
	errand.place = filesystem_of(&status);
	return is_local(&status) ? filesystem_type(&errand, NULL) : errand_run(&errand, NULL, NULL);
}

static int resolve(int root, const char *path, u64 flags, u64 rules)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC | flags,
				.resolve = rules | (root < 0 ? 0 : RESOLVE_IN_ROOT) };

	if (!how.resolve)
		return or_errno(open(path, how.flags));
	return or_errno(syscall(SYS_openat2, root < 0 ? AT_FDCWD : root, path, &how, sizeof(how)));
}

static s64 look_up(const struct errand *errand, char *path)
{
	return resolve(errand->fd, path, errand->flags, 0);
}

/* The helper stays in the directory that it was started in, so it is lent the caller's. */
static s64 look_up_relative(const struct errand *errand, char *path)
{
	return or_errno(openat(errand->fd, path, O_PATH | O_CLOEXEC | errand->flags));
}

static int resolve_cached(int root, const char *path, int flags)
{
	int r = resolve(root, path, flags, RESOLVE_CACHED);

	/* Linux 5.12 brought that flag, and a seccomp filter may not know the call. */
	return r == -EINVAL || r == -ENOSYS || r == -EPERM ? -EAGAIN : r;
}

static int resolve_away(int root, const char *path, int flags, struct errand_place place,
			bool on_disk)
{
	struct errand errand = { look_up, place, root, .gives_fd = true, .flags = flags };
	__autoclose int here = -1;

	if (root == AT_FDCWD && path[0] != '/') {
		errand.run = look_up_relative;
		errand.fd = here = resolve(root, ".", 0, 0);
		if (here < 0)
			return here;
	}
	errand.on_disk = on_disk;
	return errand_run(&errand, path, NULL);
}

/* tmpfs caches no missing name, but cannot block. */
static bool is_missing_from_tmpfs(int directory, const char *name)
{
	__autoclose int fd = -1;

	if (guarded_filesystem(directory) != TMPFS_MAGIC)
		return false;
	fd = openat(directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	return fd < 0 && errno == ENOENT;
}

/* Opens @path, whose last step leads from @from to @name; or, with no name, through that link. */
static int take_step(int root, const char *path, int from, const char *name)
{
	int flags = *name ? O_NOFOLLOW : 0, r = resolve_cached(root, path, flags);
	struct errand_place place = { ERRAND_PATH };
	bool on_disk = *name;
	struct statx status;

	if (r != -EAGAIN || (r = cached_status(from, &status)) < 0)
		return r;
	if (*name && !is_local(&status))
		return resolve_away(root, path, flags, filesystem_of(&status), false);
	if (*name && is_missing_from_tmpfs(from, name))
		return -ENOENT;
	for (place.id = status.stx_ino ^ filesystem_of(&status).id << 32; *name; name++)
		place.id = place.id * 257 + (u8)*name;
	/* A link may lead anywhere. */
	return resolve_away(root, path, flags, place, on_disk);
}

static bool is_link(int fd)
{
	struct statx status;

	return cached_status(fd, &status) == 0 && S_ISLNK(status.stx_mode);
}

/* Name by name, so that a stall is blamed on the right filesystem, and not on one before it. */
static int walk(int root, const char *path, int flags)
{
	__autoclose int fd = resolve(root, path[0] == '/' ? "/" : ".", 0, 0);

	for (const char *name = path; fd >= 0 && *(name += strspn(name, "/"));) {
		size_t start = name - path, end = start + strcspn(name, "/");
		__autofree char *prefix = xstrndup(path, end);
		__autoclose int from = fd;

		name = path + end;
		fd = take_step(root, prefix, from, prefix + start);
		if (fd >= 0 && (*name || !(flags & O_NOFOLLOW)) && is_link(fd)) {
			close(from);
			from = fd;
			fd = take_step(root, prefix, from, "");
		}
	}
	return TAKE_FD(fd);
}

/* The helper has other descriptors. */
static bool names_own_descriptor(const char *path)
{
	const char *number = skip_prefix(path, "/proc/self/fd/") ?: skip_prefix(path, "/dev/fd/");

	return (number && !strchr(number, '/')) || streq(path, "/dev/stdin");
}

static int open_path(int root, const char *path, int flags)
{
	const char *task = skip_prefix(path, "/proc/");
	int r;

	if (root < 0 && root != AT_FDCWD)
		return -EBADF;
	if (strlen(path) >= PATH_MAX)
		return -ENAMETOOLONG;
	if (root == AT_FDCWD && names_own_descriptor(path))
		return resolve(root, path, flags, 0);
	if (task)
		return resolve_away(
			root, path, flags,
			(struct errand_place){ ERRAND_PROCESS, strtoul(task, NULL, 10) }, false);
	r = resolve_cached(root, path, flags);
	return r == -EAGAIN && *path ? walk(root, path, flags) : r;
}

int open_in_root(int root, const char *path)
{
	return open_path(root, path, 0);
}

/* Brings the cached size and times up to date. */
static s64 refresh(const struct errand *errand, char *buffer)
{
	struct statx status;

	return or_errno(statx(errand->fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS, &status));
}

static struct errand reopening(int fd, const struct statx *status, typeof(refresh) *run)
{
	return (struct errand){ run, filesystem_of(status), fd, status->stx_ino ?: UINT64_MAX };
}

int open_regular(int root, const char *path)
{
	__autoclose int handle = open_in_root(root, path);
	struct errand errand;
	struct statx status;

	if (handle < 0)
		return handle;
	if (cached_status(handle, &status) < 0 || !S_ISREG(status.stx_mode))
		return -ENOENT;
	if (is_local(&status))
		return set_timed_out(reopen_for_reading(handle), false);
	errand = reopening(handle, &status, refresh);
	return errand_run(&errand, NULL, NULL) ?: set_timed_out(TAKE_FD(handle), false);
}

int guarded_stat(const char *path, struct stat *status)
{
	__autoclose int fd = open_in_root(AT_FDCWD, path);

	return fd < 0 ? fd : or_errno(fstat(fd, status));
}

int guarded_lstat(int root, const char *path, struct stat *status)
{
	__autoclose int fd = open_path(root, path, O_NOFOLLOW);

	return fd < 0 ? fd : or_errno(fstat(fd, status));
}

bool is_directory(const char *path)
{
	struct stat status;

	return guarded_stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

char *guarded_realpath(const char *path)
{
	__autoclose int fd = to_errno(open_in_root(AT_FDCWD, path));
	char link[32], real[PATH_MAX];
	struct statx status;
	ssize_t len;

	if (fd < 0 || cached_status(fd, &status) < 0 || to_errno(status.stx_nlink ? 0 : -ENOENT))
		return NULL;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	len = readlink(link, real, sizeof(real));
	return len < 0 ? NULL : xstrndup(real, len);
}

static s64 read_plainly(int fd, void *bytes, size_t len, off_t offset)
{
	return or_errno(syscall(SYS_pread64, fd, bytes, len, offset));
}

static s64 read_piece(const struct errand *errand, char *buffer)
{
	return read_plainly(errand->fd, buffer, errand->len, errand->offset);
}

static s64 read_some(int fd, int flags, void *bytes, size_t len, off_t offset)
{
	struct errand errand;
	struct statx status;
	s64 r;

	if (!(flags & O_PATH)) {
		r = or_errno(preadv2(fd, &(struct iovec){ bytes, len }, 1, offset, RWF_NOWAIT));
		if (r > 0 || (r < 0 && r != -EAGAIN && r != -EOPNOTSUPP))
			return r;
		if (r == -EOPNOTSUPP && guarded_filesystem(fd) == TMPFS_MAGIC)
			return read_plainly(fd, bytes, len, offset);
	}
	r = cached_status(fd, &status);
	/* Linux 5.9 and 5.10 also return 0 from RWF_NOWAIT for what is not cached. */
	if (r < 0 ||
	    (!(flags & O_PATH) && S_ISREG(status.stx_mode) && (u64)offset >= status.stx_size))
		return r;
	errand = reopening(fd, &status, read_piece);
	if (!(flags & O_PATH))
		errand.reopen_inode = 0;
	errand.on_disk = is_local(&status);
	errand.offset = offset;
	errand.len = MIN(len, ERRAND_BYTES);
	return errand_run(&errand, NULL, bytes);
}

/* The kernel ignores O_NONBLOCK on a regular file, so here it marks those from open_regular(). */
static bool is_guarded(int flags)
{
	return flags >= 0 &&
	       (flags & O_PATH || (flags & (O_ACCMODE | O_NONBLOCK)) == (O_RDONLY | O_NONBLOCK));
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t pread(int fd, void *bytes, size_t len, off_t offset)
{
	int flags = fcntl(fd, F_GETFL);
	size_t done = 0;
	s64 r = 0;

	if (!is_guarded(flags) || offset < 0)
		return to_errno(read_plainly(fd, bytes, len, offset));
	while (done < len &&
	       (r = read_some(fd, flags, (char *)bytes + done, len - done, offset + done)) > 0)
		done += r;
	if (r == -ETIMEDOUT)
		set_timed_out(fd, true);
	return done ? (ssize_t)done : to_errno(r);
}

/* What pread() is compiled to under _FORTIFY_SOURCE. */
ssize_t checked_pread(int fd, void *bytes, size_t len, off_t offset,
		      size_t room) asm("__pread_chk");

ssize_t checked_pread(int fd, void *bytes, size_t len, off_t offset, size_t room)
{
	if (len > room)
		abort();
	return pread(fd, bytes, len, offset);
}

static struct timespec from_statx(struct statx_timestamp time)
{
	return (struct timespec){ time.tv_sec, time.tv_nsec };
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int fstat(int fd, struct stat *status)
{
	int flags = fcntl(fd, F_GETFL);
	struct statx cached;

	if (flags < 0 || !(flags & O_PATH))
		return syscall(SYS_fstat, fd, status);
	if (to_errno(cached_status(fd, &cached)) < 0)
		return -1;
	*status = (struct stat){ .st_dev = filesystem_of(&cached).id,
				 .st_ino = cached.stx_ino,
				 .st_mode = cached.stx_mode,
				 .st_nlink = cached.stx_nlink,
				 .st_uid = cached.stx_uid,
				 .st_gid = cached.stx_gid,
				 .st_rdev = makedev(cached.stx_rdev_major, cached.stx_rdev_minor),
				 .st_size = cached.stx_size,
				 .st_blksize = cached.stx_blksize,
				 .st_blocks = cached.stx_blocks,
				 .st_atim = from_statx(cached.stx_atime),
				 .st_mtim = from_statx(cached.stx_mtime),
				 .st_ctim = from_statx(cached.stx_ctime) };
	return 0;
}
