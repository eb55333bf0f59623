/* SPDX-License-Identifier: GPL-2.0-only */
/* Every module of a run: one for each file, however many processes map it. */
#pragma once

#include "stack/spaces.h"
#include "symbol/module_private.h"
#include "symbol/roots.h"

#define MAX_MODULES 65536
#define MAX_OPEN_MODULES 8192
#define MAX_IDLE_MODULES 256

/* Told of a pinned module just before it is closed: the last chance to name its addresses. */
struct module_watcher {
	void (*closing)(struct module_watcher *watcher, struct module *module);
};

struct modules {
	struct roots roots;
	struct kallsyms *kallsyms;
	u64 start_ns; /* CLOCK_BOOTTIME */
	dev_t root_device;
	VEC(struct module_watcher *) watchers;

	VEC(struct module *) all;
	VEC(struct module *) idle; /* open, but mapped nowhere; oldest first */
	struct hash by_key;
	size_t nr_open, max_open; /* the limit as it was when a file was last opened, or 0 */
	u64 last_serial;
	struct module *overflow; /* stands for those that there is no room for */
};

void modules_init(struct modules *modules, struct kallsyms *kallsyms);
void modules_free(struct modules *modules);
struct modules *spaces_modules(struct spaces *spaces);

/* Whether a new file would be refused, unless some module loses its last user first. */
bool modules_full(const struct modules *modules);

/* Closes the files that nothing maps any more, unless they are on the root filesystem. */
void modules_release_mounts(struct modules *modules);
/* For one that is closed, and that nothing points to. */
void module_destroy(struct module *module);
/* The next mapping of a file that did not answer gets a new module, with no failure cached. */
void modules_disown_stalled(struct modules *modules);

/* Each returns a module with one more user. */
struct module *modules_get_file(struct modules *modules, const struct mmap_event *event);
struct module *modules_get_vdso(struct modules *modules, const struct mmap_event *event);
struct module *modules_get_jit(struct modules *modules, pid_t pid, struct module *forked_from);
struct module *modules_get_kernel(struct modules *modules, const char *name);
/*
 * A module that is only a description, with no file and no users; NULL if there is no room. It is
 * found by @key until a sweep frees it.
 */
struct module *modules_get_described(struct modules *modules, struct digest key,
				     enum module_kind kind, const char *path);
/* Stands for all the code of a process whose mappings cannot be read. */
struct module *modules_get_unread(struct modules *modules, pid_t pid);
struct module *module_get(struct module *module);
void module_put(struct module *module);
