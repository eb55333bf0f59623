// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>
#include <tracefs.h>

#include <kscope/machine.h>

#define STEADY_TRIES 10

DEFINE_CLEANUP(char **, tracefs_list_free)

int tracefs_path(const char *file, char **path, struct error *err)
{
	const char *top;

	tracefs_set_loglevel(TEP_LOG_NONE);
	top = tracefs_tracing_dir();
	if (!top)
		return error_system(
			err, -ENODEV,
			"tracefs is not mounted, and kscope cannot mount it; run kscope with sudo, or first: sudo mount -t tracefs nodev /sys/kernel/tracing");
	*path = xasprintf("%s/%s", top, file);
	return 0;
}

static int read_error(const char *path, int code, struct error *err)
{
	if (code == -EACCES || code == -EPERM)
		return error_system(
			err, code,
			"cannot read %s: %s; run kscope with sudo or CAP_DAC_READ_SEARCH, or give your user read access to tracefs",
			path, strerror(-code));
	return error_system(err, code, "cannot read %s: %s", path, strerror(-code));
}

/* Appends a whole file. libtracefs's own readers do not tell why they failed. */
static int read_file(const char *file, struct writer *text, struct error *err)
{
	__autofree char *path = NULL;
	__autoclose int fd = -1;
	ssize_t len;
	int ret = tracefs_path(file, &path, err);

	if (ret)
		return ret;
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return read_error(path, -errno, err);
	while ((len = read(fd, writer_reserve(text, BUFSIZ), BUFSIZ)) > 0)
		text->len += len;
	return len ? read_error(path, -errno, err) : 0;
}

static bool is_file_name(const char *name)
{
	return name[0] && name[0] != '.' && !strchr(name, '/');
}

static int read_event_file(const char *system, const char *name, const char *file,
			   struct writer *text, struct error *err)
{
	__autofree char *path = xasprintf("events/%s/%s/%s", system, name, file);
	int ret = is_file_name(system) && is_file_name(name) ? read_file(path, text, err) : -ENOENT;

	if (ret != -ENOENT && ret != -ENOTDIR && ret != -ENAMETOOLONG)
		return ret;
	error_set(err, STATUS_USAGE, "no such event %s:%s", system, name);
	return -ENOENT;
}

int tracefs_write_format(const char *system, const char *name, struct writer *out,
			 struct error *err)
{
	return read_event_file(system, name, "format", out, err);
}

int tracefs_read_id(const char *system, const char *name, u64 *id, struct error *err)
{
	__cleanup(writer_free) struct writer text = {};
	int ret = read_event_file(system, name, "id", &text, err);

	*id = strtoull(writer_text(&text), NULL, 10);
	return ret;
}

/* available_events leaves these out. */
static void list_ftrace_events(string_vec *names)
{
	__cleanup(tracefs_list_freep) char **list = tracefs_system_events(NULL, "ftrace");

	for (char **name = list; name && *name; name++)
		if (tracefs_event_file_exists(NULL, "ftrace", *name, "id"))
			vec_push(names, xasprintf("ftrace:%s", *name));
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

/* The kernel resumes each read by position, so a probe that comes or goes shifts the rest. */
static int read_steady(const char *file, struct writer *text, struct error *err)
{
	__cleanup(writer_free) struct writer again = {};
	int ret = read_file(file, &again, err);

	for (int try = 0;
	     !ret && try < STEADY_TRIES && !streq(writer_text(text), writer_text(&again)); try++) {
		text->len = 0;
		writer_bytes(text, again.buf, again.len);
		again.len = 0;
		ret = read_file(file, &again, err);
	}
	return ret;
}

int tracefs_list_events(string_vec *names, struct error *err)
{
	__cleanup(writer_free) struct writer text = {};
	/* One file is read ten times faster than the directories are walked. */
	int ret = read_steady("available_events", &text, err);

	if (ret)
		return ret;
	for (const char *line = writer_text(&text), *end; (end = strchr(line, '\n'));
	     line = end + 1)
		vec_push(names, xstrndup(line, end - line));
	list_ftrace_events(names);
	vec_sort(names, compare_names);
	return 0;
}
