/* SPDX-License-Identifier: GPL-2.0-only */
/* The programs and libraries of a target, and the functions that they define. */
#pragma once

#include <elfutils/libdw.h>

#include <kscope/probes.h>
#include "symbol/elf_file.h"

/* A function, or a part that was split from one. */
struct code_range {
	u64 start, end;
	const char *name; /* NULL if only .eh_frame tells of it */
};

/* A command, unless it is a script. With @libraries, its dynamic linker is run to list those. */
int code_files_add_command(struct code_files *files, const char *command, bool libraries,
			   struct error *err);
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
