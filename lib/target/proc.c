// SPDX-License-Identifier: GPL-2.0-only
#include "target/proc.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"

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

ssize_t proc_read(pid_t tid, const char *name, char *buf, size_t size)
{
	__autoclose int fd = -1;
	char path[64];
	ssize_t len;

	/* /proc/TID/stat would add up the whole process each time. */
	snprintf(path, sizeof(path), "/proc/%d/task/%d/%s", tid, tid, name);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	len = fd < 0 ? -1 : read(fd, buf, size - 1);
	buf[MAX(len, 0)] = '\0';
	return len < 0 ? -errno : len;
}

char proc_state(pid_t tid)
{
	char stat[128];
	const char *comm_end;

	proc_read(tid, "stat", stat, sizeof(stat));
	comm_end = strrchr(stat, ')');
	return comm_end && comm_end[1] ? comm_end[2] : 0;
}

int proc_priority(pid_t tid)
{
	enum { COMM_FIELD = 2, PRIORITY_FIELD = 18, MAX_RT_PRIO = 100, DEFAULT_PRIO = 120 };
	char stat[512];
	const char *at;

	proc_read(tid, "stat", stat, sizeof(stat));
	at = strrchr(stat, ')');
	for (int field = COMM_FIELD; at && field < PRIORITY_FIELD; field++)
		at = strchr(at + 1, ' ');
	return at ? strtol(at, NULL, 10) + MAX_RT_PRIO : DEFAULT_PRIO;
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
	struct stat namespace;

	/* A kernel without PID namespaces has no such file. */
	return stat("/proc/self/ns/pid", &namespace) < 0 || namespace.st_ino == PROC_PID_INIT_INO;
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
