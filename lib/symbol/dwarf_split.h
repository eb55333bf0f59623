/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * With -gsplit-dwarf a program keeps a skeleton of each unit, with its addresses and lines. The
 * functions are in the unit's .dwo file, or in a .dwp that packs all of those.
 */
#pragma once

#include "symbol/dwarf_tables.h"
#include "symbol/elf_file.h"
#include "symbol/roots.h"

struct split_file {
	struct elf_file *file; /* its descriptor is closed */
	struct dwarf_sections sections;
};

/* What the split units of one program share. */
struct split_program {
	const struct roots *roots;
	const struct dwarf_sections *sections; /* the program's own */
	const char *paths[2];		       /* of the program, and of the file with `sections` */
	struct split_file package;
	bool package_sought;
};

struct split_unit {
	struct split_file own; /* unless it is in the package */
	struct dwarf_view view;
	Dwarf_Die die;
	struct dwarf_bytes info, lists;
	struct range_context context;
	u8 offset_size;
};

void split_program_free(struct split_program *program);

bool is_skeleton(Dwarf_Die *unit);
/* NULL unless a file has the unit with the id of @skeleton. */
struct split_unit *split_unit_find(struct split_program *program, Dwarf_Die *skeleton);
void split_unit_free(struct split_unit *unit);
/* Adds the addresses of @die, an entry of @unit. */
void split_unit_ranges(const struct split_unit *unit, Dwarf_Die *die, struct ranges *ranges,
		       u64 value);
