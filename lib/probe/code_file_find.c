// SPDX-License-Identifier: GPL-2.0-only
/* Finds the files that a process has mapped, that a command will map, and that the user names. */
#include <ctype.h>
#include <dlfcn.h>
#include <glob.h>
#include <gnu/libc-version.h>
#include <limits.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#include <kscope/files.h>
#include "base/errand.h"
#include "base/signals.h"
#include "probe/code_file.h"
#include "probe/probe.h"
#include "symbol/mapped_code.h"
#include "symbol/roots.h"

static bool is_file(const char *path)
{
	struct stat status;

	return guarded_stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

char *probe_find_command(const char *name)
{
	__autofree char *directories = xstrdup(getenv("PATH") ?: "");
	char *rest = strchr(name, '/') ? NULL : directories;

	while (rest) {
		const char *directory = strsep(&rest, ":");
		__autofree char *path = xasprintf("%s/%s", directory, name);

		if (directory[0] && is_file(path))
			return TAKE(path);
	}
	return xstrdup(name);
}

char *probe_find_file(const char *name)
{
	return is_file(name) ? xstrdup(name) : probe_find_command(name);
}

/* Any file may define the function, so a search that leaves one out would give a wrong count. */
static int add_mapped(struct code_files *files, int fd, const char *path, enum code_role role,
		      struct error *err)
{
	code_files_add(files, fd, path, role);
	if (fd != -ETIMEDOUT)
		return 0;
	return error_system(err, fd, "cannot read %s: " STALLED_FILESYSTEM, path);
}

int code_files_add_process(struct code_files *files, pid_t pid, struct error *err)
{
	__autofree char *exe = xasprintf("/proc/%d/exe", pid);
	__cleanup(mapped_code_free) mapped_code_vec mapped = {};
	int root = roots_remember(files->roots, pid), ret;
	char path[PATH_MAX + 1] = "";

	if (readlink(exe, path, PATH_MAX) < 0)
		return error_system(err, -errno, "cannot read the program of %d: %m; %s", pid,
				    errno == ENOENT ? "it has exited, or is a kernel thread" :
						      "run kscope with sudo");
	path_trim_deleted(path);
	ret = mapped_code_list(pid, &mapped, err) ?:
		      add_mapped(files, open_regular(AT_FDCWD, exe), path, CODE_PROGRAM, err);
	for (size_t i = 0; ret == 0 && i < mapped.len; i++) {
		const struct mapped_code *code = &mapped.at[i];
		int fd = open_regular(AT_FDCWD, code->link);

		ret = add_mapped(files, fd == -EPERM ? open_regular(root, code->path) : fd,
				 code->path, CODE_LIBRARY, err);
	}
	return ret;
}

static char *find_interpreter(const struct elf_file *file)
{
	char path[PATH_MAX] = "";
	GElf_Phdr segment = elf_segment_of_type(file->elf, PT_INTERP);

	if (!elf_read_offset(file, segment.p_offset, path, MIN(segment.p_filesz, sizeof(path) - 1)))
		return NULL;
	return xstrdup(path);
}

/* Returns its pid, or 0. */
static pid_t spawn_into(char *const *argv, int fd)
{
	posix_spawn_file_actions_t actions;
	pid_t pid = 0;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, fd, STDOUT_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
	posix_spawn(&pid, argv[0], &actions, NULL, argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	return pid;
}

/* Kills it once it has slept for ERRAND_PATIENCE_MS, as it does on a stalled filesystem. */
static bool await_exit(pid_t pid)
{
	__autoclose int fd = pidfd_open(pid, 0);
	long sleeps = -1;

	while (fd >= 0 && poll(&(struct pollfd){ fd, POLLIN }, 1, ERRAND_PATIENCE_MS) <= 0) {
		long before = sleeps;

		sleeps = proc_status(pid, "voluntary_ctxt_switches");
		if ((sleeps == before && proc_state(pid) != 'R') || wait_is_abandoned(0)) {
			kill(pid, SIGKILL);
			return false;
		}
	}
	waitpid(pid, NULL, 0);
	return true;
}

/* Only the dynamic linker knows all its rules. Its lines end in "PATH (0xADDRESS)". */
static int add_needed(struct code_files *files, const struct code_file *program, struct error *err)
{
	__autofree char *linker = find_interpreter(program->file);
	__autoclose int readable = linker ? open_regular(AT_FDCWD, linker) : -ENOENT;
	__cleanup(fclosep) FILE *listing = NULL;
	char line[2 * PATH_MAX];
	int ret = 0;
	pid_t pid;

	if (readable == -ETIMEDOUT)
		return error_system(err, readable, "cannot read %s: " STALLED_FILESYSTEM, linker);
	if (!linker || !(listing = fdopen(memfd_create("libraries", MFD_CLOEXEC), "r")))
		return 0;
	pid = spawn_into((char *[]){ linker, "--list", program->path, NULL }, fileno(listing));
	if (pid && !await_exit(pid))
		return error_system(err, -ETIMEDOUT,
				    "cannot find a library of %s: " STALLED_FILESYSTEM,
				    program->path);
	rewind(listing);
	while (ret == 0 && fgets(line, sizeof(line), listing)) {
		char *arrow = strstr(line, " => "), *end = strrchr(line, '(');
		const char *path = arrow ? arrow + strlen(" => ") : line + strspn(line, "\t");

		if (!end || end <= path)
			continue;
		end[-1] = '\0';
		if (strchr(path, '/'))
			ret = add_mapped(files, open_regular(AT_FDCWD, path), path, CODE_LIBRARY,
					 err);
	}
	return ret;
}

int code_files_add_command(struct code_files *files, const char *command, bool libraries,
			   struct error *err)
{
	__autofree char *found = probe_find_command(command), *path = guarded_realpath(found);
	struct code_file *program;

	if (!path) {
		error_set(err, STATUS_NOT_FOUND, "cannot run %s: %m", command);
		return -ENOENT;
	}
	program = code_files_add(files, open_regular(AT_FDCWD, path), path, CODE_PROGRAM);
	return program && libraries ? add_needed(files, program, err) : 0;
}

int code_files_add_target(struct code_files *files, const struct target *target,
			  const char *program, struct error *err)
{
	int ret = 0;

	if (target->on_exec)
		return code_files_add_command(files, program, true, err);
	vec_for_each(id, target->pids.len ? &target->pids : &target->tids)
		ret = ret ?: code_files_add_process(files, *id, err);
	return ret;
}

/* "libc" stands for libc.so.6 and for libc-2.28.so, but not for libcrypt.so.1. */
static bool has_name(const char *path, const char *name)
{
	const char *rest = skip_prefix(basename(path), name);

	return streq(path, name) ||
	       (rest && (!*rest || *rest == '.' || (*rest == '-' && isdigit((u8)rest[1]))));
}

static struct code_file *find_in(struct code_files *files, const char *directory, size_t len,
				 const char *name)
{
	__autofree char *pattern = xasprintf("%.*s/%s*", (int)len, directory, name);
	__cleanup(globfree) glob_t found = {};
	__autofree char *path = xasprintf("%.*s/", (int)len, directory);
	__autoclose int fd = open_in_root(AT_FDCWD, path);
	struct code_file *file = NULL;

	/* glob() would wait for ever, so its filesystem has to answer something else first. */
	if (fd < 0 || guarded_filesystem(fd) == -ETIMEDOUT)
		return NULL;
	glob(pattern, 0, NULL, &found);
	for (size_t i = 0; !file && i < found.gl_pathc; i++)
		if (has_name(found.gl_pathv[i], name))
			file = code_files_add(files, open_regular(AT_FDCWD, found.gl_pathv[i]),
					      found.gl_pathv[i], CODE_UNLOADED);
	return file;
}

/* A library that is yet to be loaded is likely to lie beside one that is. */
static struct code_file *find_library(struct code_files *files, const char *name)
{
	const char *rest = getenv("LD_LIBRARY_PATH") ?: "";
	struct code_file *file = NULL;

	for (; !file && *(rest += strspn(rest, ":")); rest += strcspn(rest, ":"))
		file = find_in(files, rest, strcspn(rest, ":"), name);
	for (size_t i = 0; !file && i < files->all.len; i++) {
		const char *path = files->all.at[i]->path;

		file = find_in(files, path, basename(path) - path - !!strchr(path, '/'), name);
	}
	return file;
}

static void add_library(struct code_files *files, const char *name)
{
	Dl_info own;

	vec_for_each(known, &files->all)
		if (has_name((*known)->path, name))
			return;
	/* The system's libraries lie beside kscope's own C library. */
	if (!find_library(files, name) && dladdr(gnu_get_libc_version(), &own))
		find_in(files, own.dli_fname, basename(own.dli_fname) - own.dli_fname, name);
}

void code_files_add_needed(struct code_files *files, const struct code_file *file)
{
	Elf *elf = file->file->elf;
	GElf_Shdr header;
	Elf_Data *data = elf_getdata(elf_section_of_type(elf, SHT_DYNAMIC, &header), NULL);
	GElf_Dyn entry;

	for (int i = 0; data && gelf_getdyn(data, i, &entry); i++) {
		const char *name = elf_strptr(elf, header.sh_link, entry.d_un.d_val);

		if (entry.d_tag != DT_NEEDED || !name)
			continue;
		if (strchr(name, '/'))
			code_files_add(files, open_regular(AT_FDCWD, name), name, CODE_UNLOADED);
		else
			add_library(files, name);
	}
}

/* A process in a container means its own file by a path. */
static int open_as_target(const struct code_files *files, const char *path)
{
	int fd = -ENOENT;

	vec_for_each(root, &files->roots->others)
		if (fd < 0 && path[0] == '/')
			fd = open_regular(root->fd, path);
	return fd < 0 ? open_regular(AT_FDCWD, path) : fd;
}

int code_files_find(struct code_files *files, const char *name, struct code_file **file,
		    struct error *err)
{
	__autofree char *path = probe_find_file(name), *real = guarded_realpath(path);
	struct nearest nearest = { .word = basename(name) };
	int fd;

	vec_for_each(known, &files->all) {
		*file = *known;
		if (has_name((*known)->path, name) ||
		    (real && strchr(name, '/') && streq((*known)->path, real)))
			return 0;
		nearest_offer(&nearest, basename((*known)->path));
	}
	fd = open_as_target(files, path);
	*file = code_files_add(files, fd, real ?: path, CODE_UNLOADED);
	if (fd < 0 && !strchr(name, '/'))
		*file = find_library(files, name);
	if (*file)
		return 0;
	if (fd >= 0)
		return error_usage(
			err,
			"%s is not an ELF program or library; for a script, name its interpreter",
			path);
	error_set(err, STATUS_USAGE, "cannot read the file %s: %s", name, strerror(-fd));
	nearest_suggest(&nearest, "", err);
	return -EINVAL;
}
