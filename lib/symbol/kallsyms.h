/* SPDX-License-Identifier: GPL-2.0-only */
/* The kernel's symbols. /proc/kallsyms is read at the first look-up, not before. */
#pragma once

#include "base/util.h"

struct kallsyms;

struct kernel_symbol {
	const char *name;
	const char *module; /* "[ext4]", "[bpf]" and so on; NULL in the kernel itself */
	u64 start;
};

struct kallsyms *kallsyms_new(void);
void kallsyms_free(struct kallsyms *kallsyms);

/* The symbol that holds @address, or NULL. @start may be NULL. Names live as long as @kallsyms. */
const char *kallsyms_name(struct kallsyms *kallsyms, u64 address, u64 *start);

/* Where a symbol of the kernel itself starts, or 0. It looks at each. */
u64 kallsyms_address(struct kallsyms *kallsyms, const char *name);

/*
 * For a caller that asks once for each address of code. It knows of modules and BPF programs that
 * were loaded later, and spares the reading of the file where it may use BPF.
 */
bool kallsyms_find_code(struct kallsyms *kallsyms, u64 address, struct kernel_symbol *symbol);

/* Whether a look-up found that the file hides its addresses. */
bool kallsyms_hidden(const struct kallsyms *kallsyms);
size_t kallsyms_bytes(const struct kallsyms *kallsyms);
