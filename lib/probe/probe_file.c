// SPDX-License-Identifier: GPL-2.0-only
#include "probe/probe_file.h"

#include <limits.h>

#include <kscope/files.h>
#include "symbol/mapped_code.h"
#include "symbol/roots.h"

static int open_mapped(pid_t pid, const char *path, const char *resolved)
{
	__cleanup(mapped_code_free) mapped_code_vec mapped = {};
	__autoerror struct error ignored = {};

	mapped_code_list(pid, &mapped, &ignored);
	vec_for_each(code, &mapped)
		if (resolved ? streq(code->path, resolved) :
			       streq(code->path, path) || streq(basename(code->path), path))
			return open_regular(AT_FDCWD, code->link);
	return -ENOENT;
}

/* With no links in it, as /proc/PID/maps has it. */
static char *path_of(int fd)
{
	__autofree char *link = xasprintf("/proc/self/fd/%d", fd);
	char path[PATH_MAX + 1] = "";

	return readlink(link, path, PATH_MAX) > 0 ? xstrdup(path) : NULL;
}

static int open_for_process(struct roots *roots, pid_t pid, const char *path)
{
	int root = roots_remember(roots, pid), fd;
	__autoclose int inner = root >= 0 && path[0] == '/' ? open_regular(root, path) : -ENOENT;
	__autofree char *resolved = inner >= 0 ? path_of(inner) : guarded_realpath(path);

	fd = open_mapped(pid, path, resolved);
	return fd >= 0 ? fd : TAKE_FD(inner);
}

int probe_file_of_target(const struct target *target, const char *path)
{
	__cleanup(roots_free) struct roots roots;

	roots_init(&roots);
	/* A path through /proc names one file in particular. */
	if (!target || target->on_exec || skip_prefix(path, "/proc/"))
		return -ENOENT;
	vec_for_each(id, target->pids.len ? &target->pids : &target->tids) {
		int fd = open_for_process(&roots, *id, path);

		if (fd >= 0)
			return fd;
	}
	return -ENOENT;
}
