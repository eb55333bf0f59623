/* SPDX-License-Identifier: GPL-2.0-only */
/* Each module's call frame information, opened when it is first needed. */
#pragma once

#include <elfutils/libdw.h>

#include <kscope/stack.h>

struct cfi_tables {
	struct hash by_module;
};

void cfi_tables_init(struct cfi_tables *tables);
void cfi_tables_free(struct cfi_tables *tables);

/*
 * The row for the file's own virtual @address, or NULL. The caller frees it, and may use it until
 * the next call.
 */
Dwarf_Frame *cfi_eh_frame_row(struct cfi_tables *tables, struct module *module, u64 address);
/* Likewise from the file's .debug_frame, or else that of its debug file. */
Dwarf_Frame *cfi_debug_frame_row(struct cfi_tables *tables, struct module *module, u64 address);
