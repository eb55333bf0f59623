// SPDX-License-Identifier: GPL-2.0-only
#include "export/outfile.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <poll.h>
#include <signal.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <zlib.h>

#include <kscope/files.h>
#include "base/signals.h"

#define READER_POLL_MS 50
#define GZIP_WINDOW_BITS (16 + MAX_WBITS)

bool is_stream(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

bool outfile_same(const struct outfile *a, const struct outfile *b)
{
	return a->device == b->device && a->inode == b->inode &&
	       streq(a->name ?: "", b->name ?: "");
}

bool outfile_replaces(const struct outfile *file, int fd)
{
	__autoclose int there =
		file->name ? openat(file->dir_fd, file->name, O_PATH | O_NOFOLLOW | O_CLOEXEC) : -1;

	return same_regular_file(there, fd);
}

static char *temporary_name(void)
{
	return xasprintf(".kscope-%d-%" PRIx64, getpid(), monotonic_ns());
}

static int create_at(int dir_fd, const char *name, mode_t mode)
{
	int fd = openat(dir_fd, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);

	return fd < 0 ? -errno : fd;
}

static int create_nameless(int dir_fd, mode_t mode)
{
	__autofree char *name = temporary_name();
	int fd = openat(dir_fd, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, mode);

	if (fd >= 0)
		return fd;
	/* NFS, 9p and FAT have no O_TMPFILE. */
	fd = create_at(dir_fd, name, mode);
	if (fd >= 0)
		unlinkat(dir_fd, name, 0);
	return fd;
}

/* It passes over the files of earlier runs, which may hold the only record of a rare fault. */
char *outfile_next_path(const struct outfile *file, unsigned int *number)
{
	const char *suffix = strrchr(file->path, '.');

	for (;;) {
		char *path = xasprintf("%.*s.%u%s", (int)(suffix - file->path), file->path,
				       ++*number, suffix);

		if (access(path, F_OK))
			return path;
		free(path);
	}
}

FILE *outfile_scratch(const struct outfile *file)
{
	return file->name ? fdopen(create_nameless(file->dir_fd, 0600), "w+") : tmpfile();
}

/* Whether rename() may put a file at @name, if there is something in its place. */
static int check_replaceable(int dir_fd, const char *name)
{
	struct statx status;

	if (statx(dir_fd, name, AT_SYMLINK_NOFOLLOW, STATX_TYPE, &status))
		return errno == ENOENT ? 0 : -errno;
	if (S_ISDIR(status.stx_mode))
		return -EISDIR;
	if (status.stx_attributes & STATX_ATTR_MOUNT_ROOT)
		return -EBUSY;
	return faccessat(dir_fd, name, W_OK, AT_EACCESS | AT_SYMLINK_NOFOLLOW) ? -errno : 0;
}

/* A private file stays private, and its owner's. Returns false where this user, or FAT, cannot. */
static bool copy_permissions(int fd, const struct stat *from)
{
	return fchmod(fd, from->st_mode & ACCESSPERMS) == 0 &&
	       fchown(fd, from->st_uid, from->st_gid) == 0;
}

static int open_nameless(struct outfile *file, struct trusted_path *found)
{
	struct stat status;
	int ret = check_replaceable(found->dir_fd, found->name);

	if (ret)
		return ret;
	file->name = TAKE(found->name);
	file->dir_fd = TAKE_FD(found->dir_fd);
	if (fstat(file->dir_fd, &status))
		return -errno;
	file->device = status.st_dev;
	file->inode = status.st_ino;
	file->fd = create_nameless(file->dir_fd, file->flags & OUTFILE_PRIVATE ? 0600 : 0666);
	if (file->fd < 0)
		return file->fd;
	if (file->flags & OUTFILE_PRIVATE)
		found->status.st_mode = 0600;
	if (found->fd >= 0)
		copy_permissions(file->fd, &found->status);
	return 0;
}

/* Leaves `fd` negative while a FIFO has no reader. */
static int open_stream(struct outfile *file, const struct trusted_path *found)
{
	file->device = found->status.st_dev;
	file->inode = found->status.st_ino;
	file->fd = trusted_path_reopen(found, O_WRONLY | O_APPEND | O_NONBLOCK);
	return file->fd == -ENXIO && S_ISFIFO(found->status.st_mode) ? 0 : MIN(file->fd, 0);
}

static int open_path(struct outfile *file)
{
	__cleanup(trusted_path_free) struct trusted_path found = TRUSTED_PATH_INIT;
	int ret = trusted_path_find(file->path, &found);

	if (ret)
		return ret;
	if (!found.name || (found.fd >= 0 && !S_ISREG(found.status.st_mode)))
		return open_stream(file, &found);
	return open_nameless(file, &found);
}

static const char *remedy(const char *path, int code)
{
	__autofree char *copy = xstrdup(path);

	switch (code) {
	case -ENOENT:
		/* That is also how /proc refuses a new file. */
		return is_directory(dirname(copy)) ?
			       "; its directory takes no new files, so choose another path" :
			       "; create its directory first";
	case -ENOSPC:
	case -EDQUOT:
		return "; make room, or choose another place";
	case -EFBIG:
		return "; raise ulimit -f, or choose a filesystem that takes larger files";
	case -EPIPE:
	case -EINTR:
		return "; nothing was reading it";
	default:
		return "; choose another path";
	}
}

static int refuse(const char *path, int code, struct error *err)
{
	return error_system(err, code, "%s%scannot write %s: %s%s", err->text ?: "",
			    err->text ? "\n" : "", path, trusted_strerror(code),
			    remedy(path, code));
}

static int check_old(const struct outfile *file, struct error *err)
{
	__autofree char *name = xasprintf("%s.old", file->name);
	int ret;

	if (faccessat(file->dir_fd, file->name, F_OK, 0))
		return 0;
	ret = check_replaceable(file->dir_fd, name);
	return ret ? refuse(name, ret, err) : 0;
}

static struct outfile *outfile_new(const char *path, unsigned int flags)
{
	struct outfile *file = NEW(struct outfile);

	*file = (struct outfile){ .path = xstrdup(path), .flags = flags, .fd = -1, .dir_fd = -1 };
	return file;
}

int outfile_open(const char *path, unsigned int flags, struct outfile **opened, struct error *err)
{
	__cleanup(outfile_freep) struct outfile *file = outfile_new(path, flags);
	int ret = open_path(file);

	if (ret)
		return refuse(path, ret, err);
	if (file->name && (flags & OUTFILE_KEEP_OLD)) {
		ret = check_old(file, err);
		if (ret)
			return ret;
	}
	*opened = TAKE(file);
	return 0;
}

struct outfile *outfile_for_text(struct writer *text)
{
	struct outfile *file = outfile_new("", 0);

	file->text = text;
	return file;
}

void outfile_free(struct outfile *file)
{
	if (!file)
		return;
	if (file->gzip)
		deflateEnd(file->gzip);
	free(file->gzip);
	writer_free(&file->out);
	close_fd(&file->fd);
	close_fd(&file->dir_fd);
	free(file->path);
	free(file->name);
	free(file);
}

/* The signals that end a run are blocked, so waiting on a reader has to look out for them. */
static int wait_for_reader(int fd, u64 progress_ns)
{
	if (poll(&(struct pollfd){ fd, POLLOUT }, 1, READER_POLL_MS) > 0)
		return 0;
	return wait_is_abandoned(progress_ns) ? -EINTR : 0;
}

/* A reader that leaves and a limit on file size are errors to report, not reasons to die. */
static ssize_t write_calmly(int fd, const char *bytes, size_t len)
{
	sigset_t fatal, before;
	ssize_t done;

	sigemptyset(&fatal);
	sigaddset(&fatal, SIGPIPE);
	sigaddset(&fatal, SIGXFSZ);
	pthread_sigmask(SIG_BLOCK, &fatal, &before);
	done = write(fd, bytes, len);
	if (done < 0)
		done = -errno;
	if (done != (ssize_t)len)
		sigtimedwait(&fatal, NULL, &(struct timespec){});
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return done;
}

static void write_all(struct outfile *file, const char *bytes, size_t len)
{
	u64 progress_ns = monotonic_ns();

	if (file->text) {
		writer_bytes(file->text, bytes, len);
		writer_flush(file->text);
		return;
	}
	while (!file->error && file->fd < 0) {
		file->error = open_path(file);
		if (!file->error && file->fd < 0)
			file->error = wait_for_reader(file->fd, progress_ns);
	}
	while (!file->error && len) {
		ssize_t done = write_calmly(file->fd, bytes, len);

		if (done >= 0) {
			bytes += done;
			len -= done;
			progress_ns = monotonic_ns();
		} else {
			file->error =
				done == -EAGAIN ? wait_for_reader(file->fd, progress_ns) : done;
		}
	}
}

static void write_gzip(struct outfile *file, int flush)
{
	char packed[32 * 1024];

	if (!file->gzip) {
		file->gzip = NEW(z_stream);
		/* The default level takes four times as long, to save an eighth. */
		if (deflateInit2(file->gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS,
				 MAX_MEM_LEVEL - 1, Z_DEFAULT_STRATEGY) != Z_OK)
			file->error = -ENOMEM;
	}
	file->gzip->next_in = (Bytef *)file->out.buf;
	file->gzip->avail_in = file->out.len;
	while (!file->error) {
		file->gzip->next_out = (Bytef *)packed;
		file->gzip->avail_out = sizeof(packed);
		deflate(file->gzip, flush);
		write_all(file, packed, sizeof(packed) - file->gzip->avail_out);
		if (file->gzip->avail_out)
			break;
	}
}

void outfile_flush(struct outfile *file)
{
	if (file->flags & OUTFILE_GZIP)
		write_gzip(file, Z_NO_FLUSH);
	else
		write_all(file, writer_text(&file->out), file->out.len);
	file->out.len = 0;
}

int outfile_check(const struct outfile *file, struct error *err)
{
	return file->error ? refuse(file->path, file->error, err) : 0;
}

/* Only what O_TMPFILE made can be linked. Anything else is copied. */
static int give_name(const struct outfile *file, const char *name)
{
	__autofree char *self = xasprintf("/proc/self/fd/%d", file->fd);
	__autoclose int copy = -1;
	struct stat status;

	if (linkat(AT_FDCWD, self, file->dir_fd, name, AT_SYMLINK_FOLLOW) == 0)
		return 0;
	if (fstat(file->fd, &status))
		return -errno;
	copy = create_at(file->dir_fd, name, status.st_mode & ACCESSPERMS);
	if (copy < 0)
		return copy;
	copy_permissions(copy, &status);
	for (off_t at = 0; at < status.st_size;) {
		ssize_t done = sendfile(copy, file->fd, &at, status.st_size - at);

		if (done <= 0)
			return done ? -errno : -EIO;
	}
	/* NFS reports a full disk only now. */
	return close(TAKE_FD(copy)) ? -errno : 0;
}

static int take_place(const struct outfile *file, const char *temporary)
{
	__autofree char *old = xasprintf("%s.old", file->name);
	int dir_fd = file->dir_fd;

	if ((file->flags & OUTFILE_KEEP_OLD) && renameat(dir_fd, file->name, dir_fd, old) &&
	    errno != ENOENT)
		return -errno;
	return renameat(dir_fd, temporary, dir_fd, file->name) ? -errno : 0;
}

/* A clean build removes the directory and makes it again. */
static int follow_directory(struct outfile *file)
{
	__cleanup(trusted_path_free) struct trusted_path found = TRUSTED_PATH_INIT;
	struct stat status;
	int ret;

	if (fstat(file->dir_fd, &status) == 0 && status.st_nlink)
		return 0;
	ret = trusted_path_find(file->path, &found);
	if (ret || !found.name)
		return ret ?: -ENOENT;
	close(file->dir_fd);
	free(file->name);
	file->dir_fd = TAKE_FD(found.dir_fd);
	file->name = TAKE(found.name);
	return 0;
}

void outfile_publish(struct outfile *file)
{
	__autofree char *temporary = NULL;
	struct stat status;
	int fd;

	if (file->published || !file->name || file->error || fstat(file->fd, &status)) {
		outfile_flush(file);
		return;
	}
	file->published = true;
	temporary = temporary_name();
	fd = follow_directory(file) ?:
		     create_at(file->dir_fd, temporary, status.st_mode & ACCESSPERMS);
	close(file->fd);
	file->fd = fd;
	file->error = MIN(fd, 0);
	if (fd >= 0)
		copy_permissions(fd, &status);
	/* First, so that a full disk does not cost the earlier file. */
	outfile_flush(file);
	file->error = file->error ?: take_place(file, temporary);
	/* With nothing to lose, a part is better than none. */
	if (file->error &&
	    renameat2(file->dir_fd, temporary, file->dir_fd, file->name, RENAME_NOREPLACE))
		unlinkat(file->dir_fd, temporary, 0);
}

int outfile_commit(struct outfile *file, string_vec *written, struct error *err)
{
	__autofree char *temporary = temporary_name();

	outfile_flush(file);
	if (file->gzip)
		write_gzip(file, Z_FINISH);
	if (!file->error && file->name && !file->published) {
		file->error = follow_directory(file) ?: give_name(file, temporary);
		file->error = file->error ?: take_place(file, temporary);
		if (file->error)
			unlinkat(file->dir_fd, temporary, 0);
	}
	close_fd(&file->fd);
	if (!file->error && !file->text)
		vec_push(written, xstrdup(file->path));
	return outfile_check(file, err);
}
