// SPDX-License-Identifier: GPL-2.0-only
#include "source/input.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include "base/signals.h"
#include "event/machine.h"
#include "target/target.h"

#define READ_BYTES (256 * 1024)
/* Opening a FIFO would wait for its writer, with the signals blocked. */
#define OPEN_FLAGS (O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

static const struct input_ops *const readers[] = { &recording_reader, &perf_data_reader };

static void start_buffer(struct input *input, const char *bytes, size_t len)
{
	input->taken = input->offset % sizeof(u64);
	if (len)
		memmove(input->buffer.buf + input->taken, bytes, len);
	input->buffer.len = input->taken + len;
}

void input_seek(struct input *input, u64 offset)
{
	input->offset = offset;
	start_buffer(input, NULL, 0);
}

static ssize_t read_some(struct input *input, char *to, size_t room)
{
	u64 offset = input->offset + input_available(input);

	if (input->seekable)
		return offset > INT64_MAX - room ? 0 : pread(input->fd, to, room, offset);
	if (poll(&(struct pollfd){ input->fd, POLLIN }, 1, SIGNAL_CHECK_MS) > 0)
		return read(input->fd, to, room);
	errno = EAGAIN;
	return -1;
}

ssize_t input_fill(struct input *input, size_t wanted, struct error *err)
{
	while (input_available(input) < wanted) {
		ssize_t len;

		if (input->taken >= sizeof(u64))
			start_buffer(input, input_peek(input), input_available(input));
		len = read_some(input, writer_reserve(&input->buffer, READ_BYTES), READ_BYTES);
		if (!len)
			break;
		if (len > 0)
			input->buffer.len += len;
		else if (errno != EAGAIN && errno != EINTR)
			return error_system(err, -errno, "%m");
		else if (ending_signal_came())
			return error_system(err, -EINTR, "the run was interrupted");
	}
	return input_available(input);
}

static int refuse_kind(const struct input *input, struct error *err)
{
	static const struct {
		const char *magic, *remedy;
	} others[] = {
		{ "\x1f\x8b",
		  "it is gzipped: unpack it first, unless it is an export for a viewer" },
		{ "\x28\xb5\x2f\xfd", "it is packed with zstd: unpack it first" },
		{ "\xfd"
		  "7zXZ",
		  "it is packed with xz: unpack it first" },
		{ "BZh", "it is packed with bzip2: unpack it first" },
		{ "SQLite", "it is a database: query it with sqlite3" },
	};

	if (!input_available(input))
		return input_damaged(err, "it is empty");
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		if (input_available(input) >= strlen(others[i].magic) &&
		    !memcmp(input_peek(input), others[i].magic, strlen(others[i].magic)))
			return input_damaged(err, "%s", others[i].remedy);
	return input_damaged(err, "it is neither a recording nor perf.data; "
				  "make one with --export FILE.ks, or with perf record");
}

static int open_reader(struct input *input, struct error *err)
{
	ssize_t len = input_fill(input, INPUT_MAGIC_BYTES, err);

	for (size_t i = 0; len > 0 && i < ARRAY_SIZE(readers); i++)
		if (readers[i]->recognizes(input_peek(input), MIN(len, INPUT_MAGIC_BYTES)))
			input->ops = readers[i];
	if (len < 0)
		return (int)len;
	return input->ops ? input->ops->open(input, err) : refuse_kind(input, err);
}

static int blame(const struct input *input, int r, struct error *err)
{
	if (r < 0)
		error_prefix(err, "cannot read %s", input->stored.path);
	return r;
}

int input_open_fd(struct input *input, int fd, const char *name, struct error *err)
{
	struct stat status = {};

	input->fd = fd;
	input->stored.path = xstrdup(name);
	input->machine->stored = &input->stored;
	machine_go_offline(input->machine);
	input->clock->held = input->clock->recorded = true;
	fstat(fd, &status);
	input->directory = S_ISDIR(status.st_mode) ? fd : -1;
	if (input->directory >= 0) {
		/* As perf record --threads and --kcore make it. */
		fd = input->fd = openat(fd, "data", OPEN_FLAGS);
		if (fd < 0 || fstat(fd, &status) < 0)
			return error_system(err, -errno,
					    "cannot read %s: it is a directory, and perf's file "
					    "'data' in it cannot be opened: %m",
					    name);
	}
	input->seekable = S_ISREG(status.st_mode) && lseek(fd, 0, SEEK_CUR) == 0;
	input->size = status.st_size;
	if (isatty(fd))
		return error_usage(err, "%s is a terminal; give --input a file, or a pipe", name);
	return blame(input, open_reader(input, err), err);
}

int input_open(struct input *input, const char *path, struct error *err)
{
	int fd =
		streq(path, "-") ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, OPEN_FLAGS);

	input->fd = input->directory = -1;
	if (fd < 0 && errno == EACCES)
		return error_system(err, -EACCES,
				    "cannot read %s: %m; recordings are private to whoever made "
				    "them, so take it over with sudo chown",
				    path);
	if (fd < 0)
		return error_system(err, -errno, "cannot read %s: %m", path);
	return input_open_fd(input, fd, streq(path, "-") ? "stdin" : path, err);
}

int input_read(struct input *input, struct error *err)
{
	return blame(input, input->ops->read(input, err), err);
}

void input_close(struct input *input)
{
	if (input->ops)
		input->ops->close(input);
	close_fd(&input->fd);
	close_fd(&input->directory);
	writer_free(&input->buffer);
	stored_free(&input->stored);
	target_free(&input->target);
}
