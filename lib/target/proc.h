/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Facts about tasks, from /proc. Any task may be gone by the time that its answer is used. What would
 * wait for a lock that a stuck task holds fails with ETIMEDOUT instead.
 */
#pragma once

#include <kscope/target.h>

/* Fails in the namespaces whose pids are not those of /proc, or whose time is not the kernel's. */
int proc_check_namespaces(struct error *err);

/* Appends the numeric entries of a directory, such as /proc or /proc/PID/task. */
void proc_list(const char *directory, pid_vec *ids);
/* Appends the threads of @pid that have not exited. */
void proc_list_threads(pid_t pid, thread_vec *threads);
/* Likewise, for every process. */
void proc_list_all_threads(thread_vec *threads);
/* A copy of the whole of /proc/PID/@name; or NULL, with errno set. */
FILE *proc_fopen(pid_t pid, const char *name);
/* Returns how many bytes could be read, or a negative errno. */
ssize_t proc_read_memory(pid_t tid, u64 address, void *bytes, size_t len);
/* A number in /proc/TID/stat, counted from 1 as in proc(5). False if there is no such thread. */
bool proc_stat_field(pid_t tid, int field, s64 *value);
/* The priority as the scheduler's events give it, from -1 to 139; 120 if it is unknown. */
int proc_priority(pid_t tid);
/* If not, the pid fields of tracepoints and kscope's own pids are different numbers. */
bool proc_in_initial_pid_namespace(void);
