/* SPDX-License-Identifier: GPL-2.0-only */
/* Where a process's JIT map is, whether it can be trusted, and why there is none. */
#pragma once

#include "symbol/roots.h"

#define NR_PROCESS_UIDS 4

struct jit_file {
	char *path;    /* as the process sees it */
	int directory; /* the process's /tmp if it has another root, or else AT_FDCWD */
	const struct offline *offline; /* NULL unless the process is that of a recording */
	pid_t pid;
	u64 start_ns; /* of the process, by CLOCK_BOOTTIME */
	time_t process_start;
	uid_t uids[NR_PROCESS_UIDS]; /* real, effective, saved and filesystem */
	bool has_uids;

	const struct jit_program *runtime; /* NULL if it is none that kscope knows */
	bool is_current;		   /* it lists code before that runs */
	bool inspected;
	bool asked;	     /* the runtime was told to write a map */
	const char *refusal; /* why the file that is there was not opened */
};

/* Notes where the file is or will be, while @pid is still running. */
void jit_file_init(struct jit_file *file, struct roots *roots, pid_t pid, u64 run_start_ns);
void jit_file_free(struct jit_file *file);
/* Notes the process's user, runtime and options, if it still runs. */
void jit_file_inspect_process(struct jit_file *file);

/* A descriptor, or a negative errno. */
int jit_file_open(struct jit_file *file);
/* The cause and remedy for code without a name, in a map that @has_lines or not. A literal. */
const char *jit_file_advice(const struct jit_file *file, bool has_lines);
