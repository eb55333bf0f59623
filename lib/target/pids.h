/* SPDX-License-Identifier: GPL-2.0-only */
/* Lists of process, thread or CPU numbers. */
#pragma once

#include "base/vec.h"
#include "base/writer.h"

typedef VEC(pid_t) pid_vec;

struct thread {
	pid_t pid, tid;
};

typedef VEC(struct thread) thread_vec;

bool pid_vec_has(const pid_vec *pids, pid_t wanted);
/* For vec_sort(). */
int compare_pids(const void *a, const void *b);
int compare_threads(const void *a, const void *b);

/* Sorts @pids, and writes them as a line such as "0-3,8". */
void write_ranges(struct writer *out, pid_vec *pids);
