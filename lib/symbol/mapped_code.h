/* SPDX-License-Identifier: GPL-2.0-only */
/* The files whose code a running process has mapped. */
#pragma once

#include <kscope/base.h>

#define MAPPED_LINK_BYTES 64

struct mapped_code {
	u64 start;
	char *path; /* as the process sees it */
	/* In /proc/PID/map_files. It leads to what was mapped, even if another file has its name. */
	char link[MAPPED_LINK_BYTES];
};

typedef VEC(struct mapped_code) mapped_code_vec;

/* Appends one for each executable mapping of a file, by address. */
int mapped_code_list(pid_t pid, mapped_code_vec *list, struct error *err);
void mapped_code_free(mapped_code_vec *list);

/* Cuts off the " (deleted)" that the kernel adds to the path of a file that has lost its name. */
void path_trim_deleted(char *path);
