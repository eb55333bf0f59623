/* SPDX-License-Identifier: GPL-2.0-only */
/* --cgroups */
#pragma once

#include "target/target.h"

/*
 * Fills target->cgroups from a comma list. An item is a path or, if it has any of {}[]()|*+?^$, a basic
 * regular expression. Both are taken under the mount that has the perf_event controller.
 */
int cgroups_resolve(struct target *target, const char *list, struct error *err);
