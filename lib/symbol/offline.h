/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Names for a recording that may come from another machine, day or architecture. Its pids mean
 * nothing here, so no process is consulted, and a file is used only on evidence that it is the one
 * that was mapped. Documentation/symbols.md has the rules.
 *
 * Call spaces_go_offline(), give the build ids, and then feed the records in time order: those of
 * user space to spaces_mmap(), spaces_fork() and so on, and the kernel's to the functions below.
 */
#pragma once

#include <time.h>

#include "stack/spaces.h"

/* What is known of the recording. Any member may be 0 or NULL. The strings are copied. */
struct offline_options {
	const char *symfs;	     /* a directory that stands for the recorded machine's root */
	const char *hostname;	     /* as uname -n */
	const char *release;	     /* as uname -r */
	const char *arch;	     /* as uname -m */
	time_t start_time, end_time; /* by the wall clock. A file's mtime will do for the end */
	uid_t owner;		     /* of the file */
};

/*
 * Comes before any mapping, and also takes the kallsyms of @spaces offline. It may be repeated as
 * more becomes known. The result is a negative errno if symfs cannot be opened as a directory.
 */
int spaces_go_offline(struct spaces *spaces, const struct offline_options *options);

/*
 * For later mappings of @path that carry no build id of their own. @path may be "[vdso]",
 * "[kernel.kallsyms]" or that of a kernel module. Leave out the entries of guests.
 */
void offline_add_build_id(struct spaces *spaces, const char *path, const u8 *bytes, size_t len);

/*
 * A mapping of the kernel, as perf writes it. For the kernel itself the path is "[kernel.kallsyms]"
 * followed by the name of a reference symbol, such as "_text", and `file_offset` is that symbol's
 * address. For a module it is "[NAME]" or the path of its file.
 */
void offline_map_kernel(struct spaces *spaces, const struct mmap_event *event);

/* PERF_RECORD_KSYMBOL, which names a BPF program or a trampoline. A NULL @name unloads it. */
void offline_set_kernel_symbol(struct spaces *spaces, u64 start, u64 size, const char *name,
			       bool is_bpf);
