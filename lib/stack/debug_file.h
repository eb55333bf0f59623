/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the symbols and DWARF that were stripped from a file. Each function may return NULL. */
#pragma once

#include "stack/elf_file.h"
#include "stack/roots.h"

/*
 * By @id, then by the .gnu_debuglink in @elf (which may be NULL) relative to @path, under every
 * root; last from debuginfod. Only a file whose build id or checksum matches is returned.
 */
struct elf_file *debug_file_find(const struct roots *roots, const struct build_id *id, Elf *elf,
				 const char *path);

/* The file that dwz moved shared DWARF to, which @user calls @name. */
struct elf_file *debug_file_find_shared(const struct roots *roots, const struct build_id *id,
					const struct elf_file *user, const char *name);

/* MiniDebugInfo: a symbol table compressed into .gnu_debugdata. */
struct elf_file *debug_file_embedded(Elf *elf);
