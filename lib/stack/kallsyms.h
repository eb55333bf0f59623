/* SPDX-License-Identifier: GPL-2.0-only */
/* The kernel's symbols. /proc/kallsyms is read at the first look-up, not before. */
#pragma once

#include "base/util.h"

struct kallsyms;

struct kallsyms *kallsyms_new(void);
void kallsyms_free(struct kallsyms *kallsyms);

/* The symbol that holds @address, or NULL. @start may be NULL. Names live as long as @kallsyms. */
const char *kallsyms_name(struct kallsyms *kallsyms, u64 address, u64 *start);
