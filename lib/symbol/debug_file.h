/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the symbols and DWARF that were stripped from a file. Each function may return NULL. */
#pragma once

#include "symbol/elf_file.h"
#include "symbol/roots.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"

/*
 * By @id, then by the .gnu_debuglink in @elf (which may be NULL) relative to @path, under every
 * root; last from debuginfod. Only a file whose build id or checksum matches is returned.
 */
struct elf_file *debug_file_find(const struct roots *roots, const struct build_id *id, Elf *elf,
				 const char *path);

/* The file with the build id @id that dwz moved shared DWARF to. @path is where it should be. */
struct elf_file *debug_file_find_shared(const struct roots *roots, const struct build_id *id,
					const char *path);

/* The first file at any of @paths, under any root, that passes @test. */
typedef bool debug_file_test(struct elf_file *file, void *arg);
struct elf_file *debug_file_search(const struct roots *roots, const string_vec *paths,
				   debug_file_test *test, void *arg);

/* The length of @path up to and with its last slash. */
static inline int directory_len(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 - path : 0;
}

/* MiniDebugInfo: a symbol table compressed into .gnu_debugdata. */
struct elf_file *debug_file_embedded(Elf *elf);
