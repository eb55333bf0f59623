/* SPDX-License-Identifier: GPL-2.0-only */
/* --cgroups */
#pragma once

#include <kscope/target.h>

/*
 * Fills target->cgroups from a comma list. An item is a path or, if it has any of {}[]()|*+?^$, a basic
 * regular expression. Both are taken under the mount that has the perf_event controller.
 */
int cgroups_resolve(struct target *target, const char *list, struct error *err);
/* Whether @list, as above, chooses @path or a cgroup above it. Both are taken from the root. */
int cgroups_match(const char *list, const char *path, struct error *err);

/* The paths of cgroups, by the ids that samples have. */
struct cgroup_names *cgroup_names_new(void);
/* Takes NULL. */
void cgroup_names_free(struct cgroup_names *names);
/* From the root, which is "/"; NULL if it is gone. An id that is new costs a walk of the hierarchy. */
const char *cgroup_names_find(struct cgroup_names *names, u64 id);
