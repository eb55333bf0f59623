// SPDX-License-Identifier: GPL-2.0-only
#include "symbol/dwarf_tables.h"

#include <dwarf.h>

/* The section that a column of the index is for, or NR_DWARF_SECTIONS. */
static enum dwarf_section column_section(u64 column, u16 version)
{
	switch (column) {
	case DW_SECT_INFO:
		return DWARF_INFO;
	case DW_SECT_ABBREV:
		return DWARF_ABBREV;
	case DW_SECT_STR_OFFSETS:
		return DWARF_STR_OFFSETS;
	case DW_SECT_RNGLISTS:
		return version >= 5 ? DWARF_RNGLISTS : NR_DWARF_SECTIONS;
	default:
		return NR_DWARF_SECTIONS;
	}
}

/* After its header, an index has ids and row numbers by slot, and rows of offsets and of sizes. */
bool dwarf_package_select(struct dwarf_sections *sections, u64 id)
{
	struct dwarf_bytes index = sections->of[DWARF_CU_INDEX];
	u16 version = bytes_take(&index, 4);
	u64 nr_columns = bytes_take(&index, 4), nr_units = bytes_take(&index, 4);
	u64 nr_slots = bytes_take(&index, 4), row = 0;
	struct dwarf_bytes rows = bytes_from(index, 8 * nr_slots);
	struct dwarf_bytes table = bytes_from(rows, 4 * nr_slots);

	for (u64 slot = 0; table.len && !row && slot < nr_slots; slot++)
		if (bytes_element(index, slot, 8) == id)
			row = bytes_element(rows, slot, 4);
	if (!row || nr_columns > table.len)
		return false;
	for (u64 column = 0; column < nr_columns; column++) {
		enum dwarf_section which = column_section(bytes_element(table, column, 4), version);
		u64 offset = bytes_element(table, row * nr_columns + column, 4);
		u64 size = bytes_element(table, (nr_units + row) * nr_columns + column, 4);

		if (which != NR_DWARF_SECTIONS)
			sections->of[which] = bytes_part(sections->of[which], offset, size);
	}
	return true;
}

static u64 take_indexed(struct dwarf_bytes *list, const struct range_context *context)
{
	return bytes_element(context->addresses, bytes_take_uleb(list), context->address_size);
}

static void list_pairs(struct dwarf_bytes list, const struct range_context *context,
		       struct ranges *ranges, u64 value)
{
	u64 base = context->base, new_base = context->address_size == 4 ? UINT32_MAX : UINT64_MAX;

	for (;;) {
		u64 start = bytes_take(&list, context->address_size);
		u64 end = bytes_take(&list, context->address_size);

		if (!start && !end)
			return;
		if (start == new_base)
			base = end;
		else
			dwarf_add_range(ranges, base + start, base + end, value);
	}
}

/* A .dwo has no relocations, and so none of the entries that hold an address themselves. */
static void list_entries(struct dwarf_bytes list, const struct range_context *context,
			 struct ranges *ranges, u64 value)
{
	for (u64 base = context->base, start;;) {
		switch (bytes_take(&list, 1)) {
		case DW_RLE_base_addressx:
			base = take_indexed(&list, context);
			break;
		case DW_RLE_startx_endx:
			start = take_indexed(&list, context);
			dwarf_add_range(ranges, start, take_indexed(&list, context), value);
			break;
		case DW_RLE_startx_length:
			start = take_indexed(&list, context);
			dwarf_add_range(ranges, start, start + bytes_take_uleb(&list), value);
			break;
		case DW_RLE_offset_pair:
			start = base + bytes_take_uleb(&list);
			dwarf_add_range(ranges, start, base + bytes_take_uleb(&list), value);
			break;
		default:
			return;
		}
	}
}

void dwarf_list_ranges(struct dwarf_bytes list, const struct range_context *context,
		       struct ranges *ranges, u64 value)
{
	(context->version_5 ? list_entries : list_pairs)(list, context, ranges, value);
}
