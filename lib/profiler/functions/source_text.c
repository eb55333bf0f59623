// SPDX-License-Identifier: GPL-2.0-only
#include "profiler/functions/source_text.h"

#include <kscope/files.h>

#define TAB_COLUMNS 4

static bool is_named_as_source(const char *path)
{
	static const char *const suffixes[] = {
		"c",   "h",   "cc",  "cpp",   "cxx", "c++", "hh",  "hpp",  "hxx",
		"tcc", "inc", "inl", "ipp",   "s",   "asm", "rs",  "go",   "zig",
		"d",   "m",   "mm",  "swift", "f",   "f90", "adb", "ads",  "pas",
		"ml",  "hs",  "nim", "cu",    "y",   "l",   "py",  "pyx",  "rb",
		"php", "lua", "js",  "mjs",   "cjs", "ts",  "kt",  "java", "scala",
	};
	const char *dot = strrchr(basename(path), '.');

	for (size_t i = 0; dot && i < ARRAY_SIZE(suffixes); i++)
		if (!strcasecmp(dot + 1, suffixes[i]))
			return true;
	/* The headers of the C++ library have no suffix. */
	return !dot && skip_prefix(path, "/usr/include/");
}

static int open_source(const char *path, const char **why)
{
	__autofree char *real = guarded_realpath(path);
	__autoclose int fd = -1;
	char link[32], target[PATH_MAX] = {};

	*why = "it is not here";
	if (!real)
		return -ENOENT;
	*why = "it is not named as source code";
	if (!is_named_as_source(real))
		return -EPERM;
	fd = open_regular(AT_FDCWD, real);
	*why = fd == -ETIMEDOUT ? STALLED_FILESYSTEM : "it cannot be read as a regular file";
	if (fd < 0)
		return fd;
	/* A link may have taken the file's place since it was looked up. */
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	if (readlink(link, target, sizeof(target) - 1) < 0 || !streq(target, real))
		return -EPERM;
	return TAKE_FD(fd);
}

const char *source_text_read(struct source_text *text, const char *path)
{
	const char *why;
	__autoclose int fd = open_source(path, &why);
	struct stat status;
	size_t size;

	if (fd < 0 || fstat(fd, &status) < 0)
		return why;
	if (status.st_size > SOURCE_MAX_BYTES)
		return "it is larger than 16 MB";
	size = status.st_size;
	text->bytes = xcalloc(size + 1, 1);
	for (ssize_t done = 0, len; done < status.st_size; done += len) {
		len = pread(fd, text->bytes + done, size - done, done);
		if (len <= 0)
			return why;
	}
	if (memchr(text->bytes, '\0', size))
		return "it is not text";

	vec_push(&text->starts, 0);
	for (size_t at = 0; at < size; at++)
		if (text->bytes[at] == '\n' || at == size - 1)
			vec_push(&text->starts, at + 1);
	return NULL;
}

void source_text_free(struct source_text *text)
{
	free(TAKE(text->bytes));
	vec_free(&text->starts);
}

char *source_text_line(const struct source_text *text, u64 number)
{
	struct writer line = {};
	const char *at, *end;

	if (!number || number >= text->starts.len)
		return NULL;
	at = text->bytes + text->starts.at[number - 1];
	end = text->bytes + text->starts.at[number];
	while (end > at && (end[-1] == '\n' || end[-1] == '\r'))
		end--;
	for (; at < end && line.len < SOURCE_MAX_LINE_BYTES; at++)
		writer_repeat(&line, *at == '\t' ? ' ' : *at,
			      *at == '\t' ? TAB_COLUMNS - line.len % TAB_COLUMNS : 1);
	writer_text(&line);
	return line.buf;
}
