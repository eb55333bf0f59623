/* SPDX-License-Identifier: GPL-2.0-only */
/* The programs and libraries of a target, and the functions that they define. */
#pragma once

#include <elfutils/libdw.h>

#include "base/error.h"
#include "symbol/dwarf_view.h"
#include "symbol/elf_file.h"
#include "symbol/roots.h"
#include "symbol/symbol.h"

struct target;

struct code_symbol {
	const char *name; /* as the file spells it */
	u64 address, size;
	bool exported;
	bool indirect; /* an IFUNC: this is the code that chooses the function */
};

typedef VEC(struct code_symbol) code_symbol_vec;

/* A function, or a part that was split from one. */
struct code_range {
	u64 start, end;
	const char *name; /* NULL if only .eh_frame tells of it */
};

typedef VEC(struct code_range) code_range_vec;

enum code_role { CODE_PROGRAM, CODE_LIBRARY, CODE_UNLOADED };

struct code_file {
	char *path; /* as its process sees it */
	enum code_role role;
	struct elf_file *file;
	code_symbol_vec symbols; /* one function may be listed several times */

	bool debug_read;
	struct elf_file *debug; /* or NULL */
	Dwarf *dwarf;		/* NULL until it is asked for, */
	struct dwarf_view cfi;	/* and so is this */

	/* code_range.c fills these when it needs them. */
	code_range_vec by_address, parts, frames;
	bool frames_indexed;
};

struct code_files {
	VEC(struct code_file *) all;
	struct roots roots;
};

void code_files_init(struct code_files *files);
void code_files_free(struct code_files *files);

/* The program and libraries of a running process. */
int code_files_add_process(struct code_files *files, pid_t pid, struct error *err);
/* A command, unless it is a script. With @libraries, its dynamic linker is run to list those. */
int code_files_add_command(struct code_files *files, const char *command, bool libraries,
			   struct error *err);
/* Those of a target's tasks, or of its command @program. */
int code_files_add_target(struct code_files *files, const struct target *target,
			  const char *program, struct error *err);
/* The libraries that @file names, as far as the usual places have them. Nothing is run. */
void code_files_add_needed(struct code_files *files, const struct code_file *file);
/* @name is a path, or the start of a library's name. The file need not be loaded yet. */
int code_files_find(struct code_files *files, const char *name, struct code_file **file,
		    struct error *err);

/* Adds the symbols of its separate debug file. */
void code_file_read_debug(struct code_files *files, struct code_file *file);
/* After that. NULL if it has none, or more than @max_bytes of it. */
Dwarf *code_file_dwarf(struct code_file *file, size_t max_bytes);
/* Its .eh_frame, or NULL. */
Dwarf_CFI *code_file_cfi(struct code_file *file);
bool code_file_is_stripped(const struct code_file *file);
/* Whether @path is this very file. */
bool code_file_is(const struct code_file *file, const char *path);

/* Takes @fd. A file that is known already keeps its role. NULL if it is not ELF. */
struct code_file *code_files_add(struct code_files *files, int fd, const char *path,
				 enum code_role role);
