// SPDX-License-Identifier: GPL-2.0-only
#include "target/proc.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <kscope/machine.h>
#include "base/errand.h"

#define PROC_PID_INIT_INO 0xeffffffc

DEFINE_CLEANUP(DIR *, closedir)

void proc_list(const char *directory, pid_vec *ids)
{
	__cleanup(closedirp) DIR *dir = opendir(directory);
	struct dirent *entry;

	while (dir && (entry = readdir(dir)))
		if (isdigit((u8)entry->d_name[0]))
			vec_push(ids, strtol(entry->d_name, NULL, 10));
}

void proc_list_threads(pid_t pid, thread_vec *threads)
{
	__autofree char *directory = xasprintf("/proc/%d/task", pid);
	__autovec pid_vec tids = {};

	proc_list(directory, &tids);
	/* A leader that exits stays listed, as a zombie, while other threads run. */
	vec_for_each(tid, &tids)
		if (*tid != pid || proc_alive(pid))
			vec_push(threads, { pid, *tid });
}

void proc_list_all_threads(thread_vec *threads)
{
	__autovec pid_vec pids = {};

	proc_list("/proc", &pids);
	vec_for_each(pid, &pids)
		proc_list_threads(*pid, threads);
}

static s64 read_start(const char *path, char *buf, size_t len)
{
	__autoclose int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t got = fd < 0 ? -1 : read(fd, buf, len);

	return got < 0 ? -errno : got;
}

static s64 fetch_start(const struct errand *errand, char *buffer)
{
	return read_start(buffer, buffer, errand->len);
}

static struct errand about(pid_t tid, typeof(fetch_start) *run)
{
	return (struct errand){ run, { ERRAND_PROCESS, tid }, .fd = -1 };
}

/*
 * Most files wait for the task's mmap lock. "stat" and "syscall" only wait for an exec, which can be
 * stuck closing a file, and by then the task leads its process.
 */
static bool may_wait(pid_t tid, const char *name)
{
	if (streq(name, "stat") || streq(name, "syscall"))
		return tgkill(tid, tid, 0) == 0 || errno != ESRCH;
	return !streq(name, "status") && !streq(name, "comm");
}

ssize_t proc_read(pid_t tid, const char *name, char *buf, size_t size)
{
	struct errand errand = about(tid, fetch_start);
	char path[64];
	ssize_t len;

	/* /proc/TID/stat would add up the whole process each time. */
	snprintf(path, sizeof(path), "/proc/%d/task/%d/%s", tid, tid, name);
	errand.len = MIN(size - 1, ERRAND_BYTES);
	len = may_wait(tid, name) ? errand_run(&errand, path, buf) :
				    read_start(path, buf, size - 1);
	buf[MAX(len, 0)] = '\0';
	return len;
}

static s64 fetch_whole(const struct errand *errand, char *buffer)
{
	__autoclose int fd = open(buffer, O_RDONLY | O_CLOEXEC), copy = -1;
	ssize_t len;

	if (fd < 0 || (copy = memfd_create("proc", MFD_CLOEXEC)) < 0)
		return -errno;
	while ((len = read(fd, buffer, ERRAND_BYTES)) > 0)
		if (write(copy, buffer, len) != len)
			return -ENOMEM;
	lseek(copy, 0, SEEK_SET);
	return TAKE_FD(copy);
}

/* One that is gone, a zombie or a kernel thread has no lock to wait for. */
static bool may_have_memory(pid_t pid)
{
	char status[4096];

	return proc_read(pid, "status", status, sizeof(status)) > 0 &&
	       (strstr(status, "\nVmSize:") || !strstr(status, "\nThreads:"));
}

FILE *proc_fopen(pid_t pid, const char *name)
{
	struct errand errand = about(pid, fetch_whole);
	__autofree char *path = xasprintf("/proc/%d/%s", pid, name);
	int fd;

	if (pid == getpid() || !may_have_memory(pid))
		return fopen(path, "re");
	errand.gives_fd = true;
	fd = errand_run(&errand, path, NULL);
	if (fd >= 0)
		return fdopen(fd, "r");
	errno = -fd;
	return NULL;
}

static s64 fetch_memory(const struct errand *errand, char *buffer)
{
	ssize_t len =
		process_vm_readv(errand->place.id, &(struct iovec){ buffer, errand->len }, 1,
				 &(struct iovec){ (void *)errand->offset, errand->len }, 1, 0);

	return len < 0 ? -errno : len;
}

ssize_t proc_read_memory(pid_t tid, u64 address, void *bytes, size_t len)
{
	struct errand errand = about(tid, fetch_memory);
	size_t done = 0;
	s64 got;

	do {
		errand.offset = address + done;
		errand.len = MIN(len - done, ERRAND_BYTES);
		got = errand_run(&errand, NULL, (char *)bytes + done);
		done += MAX(got, 0);
	} while (got == ERRAND_BYTES && done < len);
	return done ? (ssize_t)done : got;
}

char proc_state(pid_t tid)
{
	char status[256];
	const char *line;

	proc_read(tid, "status", status, sizeof(status));
	line = strstr(status, "\nState:\t");
	return line ? line[strlen("\nState:\t")] : 0;
}

bool proc_stat_field(pid_t tid, int field, s64 *value)
{
	enum { COMM_FIELD = 2 };
	char stat[1024];
	const char *at;

	proc_read(tid, "stat", stat, sizeof(stat));
	at = strrchr(stat, ')');
	for (int each = COMM_FIELD; at && each < field; each++)
		at = strchr(at + 1, ' ');
	*value = at ? strtoll(at, NULL, 10) : 0;
	return at;
}

int proc_priority(pid_t tid)
{
	enum { PRIORITY_FIELD = 18, MAX_RT_PRIO = 100, DEFAULT_PRIO = 120 };
	s64 priority;

	return proc_stat_field(tid, PRIORITY_FIELD, &priority) ? priority + MAX_RT_PRIO :
								 DEFAULT_PRIO;
}

long proc_status(pid_t tid, const char *key)
{
	__autofree char *label = xasprintf("\n%s:", key);
	char status[4096];
	const char *line;

	proc_read(tid, "status", status, sizeof(status));
	line = strstr(status, label);
	return line ? strtol(line + strlen(label), NULL, 10) : -ESRCH;
}

bool proc_in_initial_pid_namespace(void)
{
	/* A process never leaves its own, and some reports ask for each row. */
	static ino_t inode;
	struct stat namespace;

	/* A kernel without PID namespaces has no such file. */
	if (!inode)
		inode = stat("/proc/self/ns/pid", &namespace) < 0 ? PROC_PID_INIT_INO :
								    namespace.st_ino;
	return inode == PROC_PID_INIT_INO;
}

int proc_check_namespaces(struct error *err)
{
	__autofree char *offset = file_read_line("/proc/self", "timens_offsets");
	const char *seconds = skip_prefix(offset ?: "", "monotonic");
	char self[16] = "", *nanoseconds;

	if (readlink("/proc/self", self, sizeof(self) - 1) < 0 ||
	    strtol(self, NULL, 10) != getpid())
		return error_system(err, -EXDEV,
				    "/proc is missing, or lists the processes of another PID "
				    "namespace; run kscope under unshare --mount-proc");
	if (seconds && (strtol(seconds, &nanoseconds, 10) || strtol(nanoseconds, NULL, 10)))
		return error_system(err, -EXDEV,
				    "this time namespace shifts CLOCK_MONOTONIC away from the "
				    "kernel's time stamps; run kscope outside it");
	return 0;
}
