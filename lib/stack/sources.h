/* SPDX-License-Identifier: GPL-2.0-only */
/* Source lines and inlined functions, from DWARF. */
#pragma once

#include "stack/elf_file.h"
#include "stack/roots.h"

#define MAX_INLINE_DEPTH 64

struct sources;

struct source {
	char *function; /* demangled; may be NULL */
	char *file;	/* may be NULL */
	unsigned int line;
};

typedef VEC(struct source) source_vec;
void source_vec_free(source_vec *chain);

/* NULL if @file, which it borrows, has no usable DWARF. */
struct sources *sources_new(struct elf_file *file, const struct roots *roots);
void sources_free(struct sources *sources);

/* Fills @chain with the function at @address and then each one inlined there, innermost last. */
void sources_find(struct sources *sources, u64 address, source_vec *chain);
