// SPDX-License-Identifier: GPL-2.0-only
#include "runtime/jit/jit_file.h"

#include <kscope/files.h>
#include <kscope/machine.h>
#include "symbol/offline_private.h"

#define STAT_START_TIME_FIELD 22
#define WORDS_BYTES (128 << 10)

#define NO_NAMES "no names for generated code; "
#define UNLISTED "some of the generated code that ran is not in it"

struct jit_program {
	const char *program;	/* how its name starts */
	const char *options[3]; /* in its arguments or environment, any of which asks for a map */
	const char *how_to_enable; /* the advice without one of those */
	const char *if_enabled;	   /* NULL for the default message */
	const char *if_unlisted;   /* likewise */
	bool is_current;
};

static const struct jit_program runtimes[] = {
	{
		.program = "java",
		.options = { "+DumpPerfMapAtExit" },
		.how_to_enable = NO_NAMES
		"start java with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit, or run jcmd PID Compiler.perfmap before kscope ends",
		.if_enabled = NO_NAMES
		"the JVM writes them only if it exits normally; run jcmd PID Compiler.perfmap before kscope ends",
		.if_unlisted = UNLISTED ", since a JVM lists only what it holds at that moment",
	},
	{
		.program = "node",
		.options = { "-perf-basic-prof", "-perf_basic_prof" },
		.how_to_enable = NO_NAMES "start node with --perf-basic-prof",
		.is_current = true,
	},
	{
		.program = "dotnet",
		.options = { "_PerfMapEnabled=1", "_PerfMapEnabled=3" },
		.how_to_enable = NO_NAMES "start dotnet with DOTNET_PerfMapEnabled=1",
	},
};

/* The last of the process's ids is the one that it knows itself by. */
static pid_t innermost_pid(const char *status, pid_t pid)
{
	char *at = strstr(status, "\nNStgid:");

	for (at = at ? at + strlen("\nNStgid:") : ""; *at == '\t';)
		pid = strtol(at, &at, 10);
	return pid;
}

static void take_uids(struct jit_file *file, const char *status)
{
	char *at = strstr(status, "\nUid:");

	if (!at)
		return;
	at += strlen("\nUid:");
	for (size_t i = 0; i < NR_PROCESS_UIDS; i++)
		file->uids[i] = strtoul(at, &at, 10);
	file->has_uids = true;
}

/* By CLOCK_BOOTTIME; 0 if there is no such process. */
static u64 start_time_ns(pid_t pid)
{
	char stat[1024];
	const char *at;

	proc_read(pid, "stat", stat, sizeof(stat));
	at = strrchr(stat, ')');
	for (int field = 2; at && field < STAT_START_TIME_FIELD; field++)
		at = strchr(at + 1, ' ');
	return at ? strtoull(at, NULL, 10) * (NSEC_PER_SEC / sysconf(_SC_CLK_TCK)) : 0;
}

void jit_file_init(struct jit_file *file, struct roots *roots, pid_t pid, u64 run_start_ns)
{
	u64 boot_ns = clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME);
	int root = roots_remember(roots, pid);
	char status[4096];

	if (roots->offline) {
		*file = (struct jit_file){ xasprintf("/tmp/perf-%d.map", pid), AT_FDCWD,
					   .offline = roots->offline };
		return;
	}
	proc_read(pid, "status", status, sizeof(status));
	*file = (struct jit_file){ .pid = pid, .start_ns = start_time_ns(pid) };
	file->path = xasprintf("/tmp/perf-%d.map", innermost_pid(status, pid));
	file->process_start = (boot_ns + (file->start_ns ?: run_start_ns)) / NSEC_PER_SEC;
	/* The root would not do: what is mounted under it goes with the namespace's last process. */
	file->directory = root >= 0 ? open_in_root(root, "/tmp") : AT_FDCWD;
	take_uids(file, status);
}

void jit_file_free(struct jit_file *file)
{
	close_fd(&file->directory);
	free(file->path);
}

/* A daemon may change its user after it has begun to generate code. */
static bool update_uids(struct jit_file *file)
{
	char status[4096];

	proc_read(file->pid, "status", status, sizeof(status));
	if (!file->start_ns || start_time_ns(file->pid) != file->start_ns)
		return false;
	take_uids(file, status);
	return true;
}

static void find_runtime(struct jit_file *file, const char *words, ssize_t len, const char *program)
{
	for (const struct jit_program *each = runtimes; each < runtimes + ARRAY_SIZE(runtimes);
	     each++) {
		if (skip_prefix(program, each->program))
			file->runtime = each;
		for (const char *const *option = each->options; len > 0 && *option; option++)
			if (file->runtime == each && memmem(words, len, *option, strlen(*option)))
				file->asked = true;
	}
}

void jit_file_inspect_process(struct jit_file *file)
{
	__autofree char *words = xreallocarray(NULL, WORDS_BYTES, 1);
	__autofree char *link = xasprintf("/proc/%d/exe", file->pid);
	char program[PATH_MAX] = "";
	ssize_t len;

	file->inspected = true;
	/* Not the first argument, which a process may overwrite with a title. */
	if (file->offline || !update_uids(file) || readlink(link, program, sizeof(program) - 1) < 0)
		return;
	len = proc_read(file->pid, "cmdline", words, WORDS_BYTES);
	find_runtime(file, words, len, basename(program));
	file->is_current = file->runtime && file->runtime->is_current;
	if (file->runtime && !file->asked)
		find_runtime(file, words, proc_read(file->pid, "environ", words, WORDS_BYTES), "");
}

static bool has_uid(const struct jit_file *file, uid_t uid)
{
	/* If the process exited before its user was read, only our own user's file is trusted. */
	if (!file->has_uids)
		return uid == geteuid();
	for (size_t i = 0; i < NR_PROCESS_UIDS; i++)
		if (file->uids[i] == uid)
			return true;
	return false;
}

static bool is_trusted(struct jit_file *file, uid_t owner)
{
	return !owner || has_uid(file, owner) || (update_uids(file) && has_uid(file, owner));
}

static int refuse(struct jit_file *file, const char *why)
{
	file->refusal = why;
	return -EPERM;
}

/* Anyone can put a file or a link in /tmp, under the id of another user's process. */
int jit_file_open(struct jit_file *file)
{
	const char *name = file->directory == AT_FDCWD ? file->path : basename(file->path);
	struct stat entry, status;
	__autoclose int fd = -1;
	int r;

	if (file->offline)
		return offline_open_jit_map(file->offline, file->path, &file->refusal);
	file->refusal = NULL;
	r = guarded_lstat(file->directory, name, &entry);
	if (r < 0)
		return r == -ETIMEDOUT ? refuse(file, STALLED_FILESYSTEM) : r;
	if (!is_trusted(file, entry.st_uid))
		return refuse(
			file,
			file->has_uids ?
				"not read, since neither the process's user nor root owns it; remove it, and have the runtime write it again" :
				"not read, since the process ended before its user was known, and root does not own it");
	fd = open_regular(file->directory, name);
	if (fd == -EACCES)
		return refuse(file, "permission denied; run as the process's user");
	if (fd == -ETIMEDOUT)
		return refuse(file, STALLED_FILESYSTEM);
	if (fd < 0 || fstat(fd, &status) < 0)
		return -ENOENT;
	/* Nothing says who made a hard link. */
	if (status.st_nlink > 1)
		return refuse(file, "not read, since it has other hard links; put a copy there");
	if (S_ISLNK(entry.st_mode) ? status.st_uid != entry.st_uid &&
					     (entry.st_uid || !is_trusted(file, status.st_uid)) :
				     !same_inode(&entry, &status))
		return refuse(file,
			      "not read, since it links to another user's file; put a copy there");
	/* Nobody removes these files, so an old one is that of an earlier process with this id. */
	return status.st_mtime + 1 < file->process_start ? -ESTALE : TAKE_FD(fd);
}

const char *jit_file_advice(const struct jit_file *file, bool has_lines)
{
	const struct jit_program *runtime = file->runtime;

	if (file->directory == -ETIMEDOUT)
		return STALLED_FILESYSTEM;
	if (has_lines)
		return runtime && runtime->if_unlisted ? runtime->if_unlisted : UNLISTED;
	if (file->refusal)
		return file->refusal;
	if (file->offline)
		return NO_NAMES
			"put the map that its runtime wrote in DIR/tmp, and give --symfs DIR";
	if (!runtime)
		return NO_NAMES "have the program list it there, in lines of START SIZE NAME";
	if (!file->asked)
		return runtime->how_to_enable;
	return runtime->if_enabled ?: NO_NAMES "the runtime was told to write them, and has not";
}
