/* SPDX-License-Identifier: GPL-2.0-only */
/* --cgroups */
#pragma once

#include "target/target.h"

/*
 * Fills target->cgroups from a comma list of paths or, if it has any of {}[]()|*+?^$, of basic
 * regular expressions. Both are taken under the mount that has the perf_event controller.
 */
int cgroups_resolve(struct target *target, const char *list, struct error *err);
