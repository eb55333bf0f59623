/* SPDX-License-Identifier: GPL-2.0-only */
/* The inside of offline.h, for the code that opens modules. */
#pragma once

#include "symbol/elf_file.h"
#include "symbol/offline.h"
#include "symbol/roots.h"

#define MAX_RECORDED_BUILD_IDS (1 << 18)
#define RECORD_IDS "record with perf record --buildid-mmap"

struct recorded_id {
	struct build_id id;
	u64 inode, generation; /* of its first mapping */
	bool ambiguous;	       /* the path had several, as it may in two containers */
};

struct offline {
	struct roots *roots;
	int symfs; /* borrowed from `roots`; negative if there is none */
	bool symfs_is_root;
	char *cache; /* perf's build-id cache; NULL if there is no home */
	char *release;
	u16 machine; /* EM_NONE if unknown */
	bool same_host, same_release;
	time_t start_time, end_time;
	uid_t owner;

	struct hash build_ids; /* struct recorded_id, by the digest of a path */
	struct offline_kernel *kernel;
};

/* The outcome of a search. Each text gives a cause and a remedy, and is a literal. */
struct offline_file {
	struct elf_file *file;
	const char *problem; /* why there is no file */
	const char *caveat;  /* why the file may be of another build */
};

void offline_free(struct offline *offline);

/* NULL if no build id was given for @path. */
struct recorded_id *offline_recorded_id(const struct offline *offline, const char *path);
/* That of @event, which may be NULL, or else the only one that was given for @path; or empty. */
struct build_id offline_build_id(const struct offline *offline, const struct mmap_event *event,
				 const char *path);
/* perf keeps 20 bytes of a longer id, and before Linux 5.10 it padded a shorter one with zeroes. */
bool is_recorded_build_id(const struct build_id *recorded, const struct build_id *id);
/* Of the file @name that the cache may have for @id; or NULL. The caller frees it. */
char *offline_cache_path(const struct offline *offline, const struct build_id *id,
			 const char *name);

/* @path is the event's, less " (deleted)". */
struct offline_file offline_find_file(const struct offline *offline, const struct mmap_event *event,
				      const char *path);
/* For every mapping of a file. Returns a caveat if the path's build id may not be this file's. */
const char *offline_note_mapping(struct offline *offline, const struct mmap_event *event,
				 const char *path);
struct offline_file offline_find_vdso(const struct offline *offline,
				      const struct mmap_event *event);
/* A descriptor or a negative errno. @refusal says why a map that exists was not opened. */
int offline_open_jit_map(const struct offline *offline, const char *path, const char **refusal);

/* It answers for @kallsyms until it is freed. */
struct offline_kernel *offline_kernel_new(struct offline *offline, struct kallsyms *kallsyms);
bool offline_kernel_is_running(struct offline_kernel *kernel);
void offline_kernel_free(struct offline_kernel *kernel);
