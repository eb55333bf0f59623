// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>
#include <strings.h>

#include <kscope/files.h>

#define HEAD_BYTES 512

/* What a file that starts with @head is, or NULL if it may be a log. */
static const char *kind_of(const char *head, size_t len)
{
	static const char *const marks[][2] = {
		{ "\x1f\x8b", "a compressed file" },
		{ "\177ELF", "a program" },
		{ "#!", "a program" },
		{ "SQLite format", "a database" },
		{ "\x89KSCOPE", "a stream of events" },
		{ "PERFILE", "a profile" },
		{ "{\"meta\":", "a profile" },
		{ "<?xml", "a picture" },
		{ "<svg", "a picture" },
		{ "<!doctype", "a page" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
		if (strncasecmp(head, marks[i][0], strlen(marks[i][0])) == 0)
			return marks[i][1];
	for (size_t i = 0; i < len; i++)
		if ((u8)head[i] < ' ' && (!head[i] || !strchr("\a\b\t\n\v\f\r\033", head[i])))
			return "a binary file";
	return NULL;
}

/* A file that may be written but not read is taken to be a log. */
static const char *kind_of_file(int fd)
{
	char head[HEAD_BYTES + 1] = {};
	__autoclose int reader = -1;
	struct stat status;
	ssize_t len;

	if (fstat(fd, &status) || !S_ISREG(status.st_mode))
		return NULL;
	reader = trusted_path_reopen(&(struct trusted_path){ .fd = fd }, O_RDONLY);
	len = pread(reader, head, HEAD_BYTES, 0);
	return len > 0 ? kind_of(head, len) : NULL;
}

int log_file_open(const char *path, const char *option, bool wait, struct error *err)
{
	__autoclose int fd =
		trusted_open(path, O_WRONLY | O_CREAT | O_APPEND | (wait ? 0 : O_NONBLOCK));
	const char *kind;

	if (fd < 0)
		return error_system(err, fd, "cannot write to %s: %s; give %s another file", path,
				    trusted_strerror(fd), option);
	kind = kind_of_file(fd);
	if (kind)
		return error_usage(err,
				   "%s is %s, which %s would spoil by appending text; name "
				   "another file",
				   path, kind, option);
	fcntl(fd, F_SETFL, O_APPEND);
	return TAKE_FD(fd);
}
