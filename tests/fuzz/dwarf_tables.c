// SPDX-License-Identifier: GPL-2.0-only
/* The index of a .dwp, and the range lists of a split unit. */
#include "fuzz.h"

#include "symbol/dwarf_tables.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct dwarf_bytes all = { data, size };
	struct dwarf_sections sections = {};

	for (size_t i = 0; i < NR_DWARF_SECTIONS; i++)
		sections.of[i] = all;
	/* The id in the first slot. */
	dwarf_package_select(&sections, bytes_element(all, 2, 8));
	for (size_t i = 0; i < NR_DWARF_SECTIONS; i++)
		assert(!sections.of[i].len ||
		       (sections.of[i].at >= data &&
			sections.of[i].at + sections.of[i].len <= data + size));

	for (int form = 0; form < 4; form++) {
		struct range_context context = { all, 0x1000, form & 1 ? 4 : 8, form & 2 };
		__cleanup(ranges_free) struct ranges ranges = {};

		dwarf_list_ranges(all, &context, &ranges, 0);
		assert(ranges.all.len <= size);
		vec_for_each(range, &ranges.all)
			assert(range->start < range->end);
	}
	return 0;
}
