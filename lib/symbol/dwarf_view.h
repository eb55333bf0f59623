/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * libdw over sections that kscope has chosen and inflated. Given a file, libdw would read every
 * debug section, open other files by the names in them, and understand neither zstd nor packages.
 */
#pragma once

#include <elfutils/libdw.h>

#include "symbol/dwarf_bytes.h"

enum dwarf_section {
	DWARF_INFO,
	DWARF_ABBREV,
	DWARF_STR,
	DWARF_STR_OFFSETS,
	DWARF_RNGLISTS,
	DWARF_RANGES,
	DWARF_ADDR,
	DWARF_LINE,
	DWARF_LINE_STR,
	DWARF_FRAME,
	DWARF_CU_INDEX,
	DWARF_SUP,
	DWARF_ALTLINK,
	NR_DWARF_SECTIONS
};

struct dwarf_sections {
	struct dwarf_bytes of[NR_DWARF_SECTIONS]; /* libelf's, or in `inflated` */
	VEC(void *) inflated;
	u16 machine;
	bool split;	     /* they are those of a .dwo or .dwp file */
	const char *problem; /* why one could not be inflated, with the remedy; a literal */
};

/* Reads the section from @elf, which may be NULL and must outlive all use of the bytes. */
struct dwarf_bytes dwarf_sections_read(struct dwarf_sections *sections, Elf *elf,
				       enum dwarf_section which);
void dwarf_sections_free(struct dwarf_sections *sections);

struct dwarf_view {
	Dwarf *dwarf; /* NULL if libdw has no use for the sections */
	Dwarf_CFI *eh_frame;
	Elf *elf;
	void *headers;
};

/* Borrows the bytes, but not @sections itself. */
void dwarf_view_open(struct dwarf_view *view, const struct dwarf_sections *sections);
/* Only `eh_frame`, which stays NULL if @elf has none. @elf may be NULL, and must outlive the view. */
void dwarf_view_open_eh_frame(struct dwarf_view *view, Elf *elf);
/* Only `eh_frame`, over some @entries of that section of a 64-bit file. Borrows the bytes. */
void dwarf_view_open_entries(struct dwarf_view *view, u16 machine, struct dwarf_bytes entries,
			     u64 address);
void dwarf_view_close(struct dwarf_view *view);
