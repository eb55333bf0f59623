// SPDX-License-Identifier: GPL-2.0-only
#include "symbol/eh_frame_index.h"

#include "symbol/dwarf_bytes.h"

/* Version 1, then a 4-byte pointer, a 4-byte count, and 4-byte offsets from the section's start. */
#define USUAL_FORM 0x3b031b01

struct eh_frame_index eh_frame_index_read(Elf *elf)
{
	GElf_Shdr header;
	const Elf_Data *data = elf_rawdata(elf_section_named(elf, ".eh_frame_hdr", &header), NULL);
	struct dwarf_bytes table = {};
	u64 count;

	if (data && data->d_buf)
		table = (struct dwarf_bytes){ data->d_buf, data->d_size };
	if (bytes_take(&table, 4) != USUAL_FORM)
		return (struct eh_frame_index){};
	bytes_take(&table, 4);
	count = bytes_take(&table, 4);
	return (struct eh_frame_index){ (const void *)table.at,
					MIN(count, table.len / sizeof(struct eh_frame_index_entry)),
					header.sh_addr };
}

const struct eh_frame_index_entry *eh_frame_index_find(const struct eh_frame_index *index,
						       u64 address)
{
	size_t count = vec_count_while(entry, index, index->base + entry->function <= address);

	return count ? &index->at[count - 1] : NULL;
}
