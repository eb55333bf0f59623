/* SPDX-License-Identifier: GPL-2.0-only */
/* Source lines and inlined functions, from DWARF. */
#pragma once

#include "symbol/elf_file.h"
#include "symbol/roots.h"
#include "symbol/symbol.h"

#define MAX_INLINE_DEPTH 64

struct sources;

struct source {
	char *function; /* demangled; may be NULL */
	char *file;	/* may be NULL */
	unsigned int line;
};

typedef VEC(struct source) source_vec;
void source_vec_free(source_vec *chain);

/* NULL if @file has no DWARF. @path is the program's. It borrows all three. */
struct sources *sources_new(struct elf_file *file, const char *path, const struct roots *roots);
void sources_free(struct sources *sources);

/*
 * Fills @chain with the function at @address and then each one inlined there, innermost last.
 * Returns NULL, or a literal that says which DWARF could not be had, and the remedy.
 */
const char *sources_find(struct sources *sources, u64 address, source_vec *chain);
/* For code that no symbol table covers. */
bool sources_find_symbol(struct sources *sources, u64 address, struct symbol *symbol);
