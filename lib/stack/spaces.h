/* SPDX-License-Identifier: GPL-2.0-only */
/* The executable mappings of each process, kept from perf records in time order. */
#pragma once

#include <kscope/stack.h>
#include <kscope/target.h>

struct kallsyms;

/* PERF_RECORD_MMAP2, or a line of /proc/PID/maps. */
struct mmap_event {
	pid_t pid;
	u64 start, size, file_offset;
	const char *path;
	/* The file is known by its build id if that has a length, or else by its inode. */
	const u8 *build_id;
	size_t build_id_len;
	dev_t device;
	u64 inode;
	u64 inode_generation; /* 0 if unknown */
	u64 wall_time_ns;     /* likewise */
};

struct spaces *spaces_new(struct kallsyms *kallsyms);
void spaces_free(struct spaces *spaces);

/* Reads /proc/PID/maps now, for a process that was running before its records began. */
void spaces_load(struct spaces *spaces, pid_t pid);

/* Retries the reads that timed out, if a filesystem or a process has since responded. */
void spaces_retry_stalled(struct spaces *spaces);
/* Forgets the processes that exited some seconds ago, so that their files keep no mount busy. */
void spaces_release_mounts(struct spaces *spaces);

/* Each is harmless if repeated, since two devices may see the same record. */
/* Returns whether it took the place of other code. */
bool spaces_mmap(struct spaces *spaces, const struct mmap_event *event);
void spaces_fork(struct spaces *spaces, struct thread parent_thread, struct thread thread);
void spaces_exec(struct spaces *spaces, pid_t pid);
/* Any thread's exit. A space outlives its last thread for a bounded while. */
void spaces_exit(struct spaces *spaces, pid_t pid, pid_t tid);
/* Tells the runtimes that records were lost. */
void spaces_lose(struct spaces *spaces);
/* For stacks_begin_sweep(): holds the frames that the runtimes keep. */
void spaces_hold_frames(struct spaces *spaces, struct stacks *stacks);
/* spaces_find() for a sample, after catching up with a JIT map that says which code is where now. */
struct space *spaces_find_at(struct spaces *spaces, pid_t pid, u64 time_ns);

/*
 * Nothing reports mremap(). If @pid has generated code, and @address is in no known mapping, this
 * looks again. With @is_running, the address is certainly code. Returns whether it is now mapped.
 */
bool spaces_find_moved_code(struct spaces *spaces, pid_t pid, u64 address, bool is_running);

/* NULL if no code is mapped there. Valid as long as @space is. */
const struct mapping *space_find(struct space *space, u64 address);
/* Changes whenever an address may map to other code. Spaces share one only if they are equal. */
u64 space_generation(const struct space *space);
