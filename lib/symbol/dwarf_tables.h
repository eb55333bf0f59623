/* SPDX-License-Identifier: GPL-2.0-only */
/* The tables of split DWARF that libdw reads only in files that it has opened itself. */
#pragma once

#include "symbol/dwarf_view.h"
#include "symbol/ranges.h"

/* Narrows the sections of a .dwp to those of the unit @id. Returns whether it has that. */
bool dwarf_package_select(struct dwarf_sections *sections, u64 id);

/* What the range lists of a unit are relative to. */
struct range_context {
	struct dwarf_bytes addresses; /* the unit's part of .debug_addr */
	u64 base;
	u8 address_size;
	bool version_5;
};

/* Adds each range of the list that @list starts with. */
void dwarf_list_ranges(struct dwarf_bytes list, const struct range_context *context,
		       struct ranges *ranges, u64 value);

/* A linker moves the code that it discards to address 0 or 1. */
static inline void dwarf_add_range(struct ranges *ranges, u64 start, u64 end, u64 value)
{
	if (start > 1)
		ranges_add(ranges, start, end - start, value);
}
