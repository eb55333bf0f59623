// SPDX-License-Identifier: GPL-2.0-only
#include "probe/code_range.h"

#include <dwarf.h>

#include "arch/call.h"
#include "arch/unwind.h"
#include "symbol/symbol.h"

/* Symbols nest only in assembly, and not deeply. */
#define MAX_NESTING 16

static int compare_ranges(const void *left, const void *right)
{
	const struct code_range *a = left, *b = right;

	return COMPARE(a->start, b->start) ?: COMPARE(a->end, b->end);
}

/* Again after a debug file has added symbols. */
static void index_symbols(struct code_file *file)
{
	if (file->by_address.len == file->symbols.len)
		return;
	file->by_address.len = file->parts.len = 0;
	vec_for_each(symbol, &file->symbols) {
		struct code_range range = { symbol->address, symbol->address + symbol->size,
					    symbol->name };

		vec_push(&file->by_address, range);
		if (symbol_part_suffix(symbol->name))
			vec_push(&file->parts, range);
	}
	vec_sort(&file->by_address, compare_ranges);
}

/* Whether its FDEs give their start as a distance of 4 bytes, as all linkers' output does. */
static bool has_usual_encoding(const Dwarf_CIE *cie)
{
	const char *letter = strchr(cie->augmentation, 'R');
	size_t after = letter ? strcspn(letter + 1, "PL") : 0;

	/* The letters after it, such as S for a signal frame, have no data. */
	return letter && !letter[1 + after] && cie->augmentation_data_size &&
	       cie->augmentation_data[cie->augmentation_data_size - 1] ==
		       (DW_EH_PE_pcrel | DW_EH_PE_sdata4);
}

/* libdw tells where a row of an FDE begins, but not where the FDE does. */
static void index_frames(struct code_file *file)
{
	const u8 *ident = (const u8 *)elf_getident(file->file->elf, NULL);
	GElf_Shdr header;
	Elf_Data *data =
		elf_getdata(elf_section_named(file->file->elf, ".eh_frame", &header), NULL);
	Dwarf_CFI_Entry entry, cie;
	Dwarf_Off next, unused;

	file->frames_indexed = true;
	for (Dwarf_Off at = 0;
	     data && data->d_buf && !dwarf_next_cfi(ident, data, true, at, &next, &entry);
	     at = next) {
		s32 extent[2];
		u64 start;

		if (dwarf_cfi_cie_p(&entry) ||
		    entry.fde.end - entry.fde.start < (ptrdiff_t)sizeof(extent) ||
		    dwarf_next_cfi(ident, data, true, entry.fde.CIE_pointer, &unused, &cie) ||
		    !dwarf_cfi_cie_p(&cie) || !has_usual_encoding(&cie.cie))
			continue;
		memcpy(extent, entry.fde.start, sizeof(extent));
		start = header.sh_addr + (entry.fde.start - (const u8 *)data->d_buf) + extent[0];
		vec_push(&file->frames, { start, start + (u32)extent[1] });
	}
	vec_sort(&file->frames, compare_ranges);
}

/* How many of @ranges start at or before @address. */
static size_t count_until(const code_range_vec *ranges, u64 address)
{
	return vec_count_while(range, ranges, range->start <= address);
}

static bool search(const code_range_vec *ranges, u64 address, struct code_range *range)
{
	size_t count = count_until(ranges, address);

	for (size_t back = 1; back <= MIN(count, MAX_NESTING); back++) {
		if (address < ranges->at[count - back].end) {
			*range = ranges->at[count - back];
			return true;
		}
	}
	return false;
}

bool code_range_find(struct code_file *file, u64 address, struct code_range *range)
{
	index_symbols(file);
	if (search(&file->by_address, address, range))
		return true;
	if (!file->frames_indexed)
		index_frames(file);
	return search(&file->frames, address, range);
}

bool code_range_has_inner_entry(struct code_file *file, const struct code_range *range)
{
	index_symbols(file);
	return count_until(&file->by_address, range->end - 1) >
	       count_until(&file->by_address, range->start);
}

/* A cold part without a name is known by its CFI: it starts with a frame already built. */
bool code_range_is_part(struct code_file *file, const struct code_range *range)
{
	return range->name ? !!symbol_part_suffix(range->name) :
			     code_frame_at(file, range->start) == FRAME_BUILT;
}

void code_range_find_parts(struct code_file *file, const char *name, code_range_vec *parts)
{
	size_t len = strlen(name);

	index_symbols(file);
	vec_for_each(part, &file->parts)
		if (!strncmp(part->name, name, len) &&
		    symbol_part_suffix(part->name) == part->name + len)
			vec_push(parts, *part);
}

enum code_frame code_frame_at(struct code_file *file, u64 address)
{
	__autofree Dwarf_Frame *row = NULL;
	Dwarf_Op *cfa;
	size_t nr_ops;

	if (dwarf_cfi_addrframe(code_file_cfi(file), address, &row) ||
	    dwarf_frame_cfa(row, &cfa, &nr_ops))
		return FRAME_UNDESCRIBED;
	if (nr_ops == 1 && cfa->atom == DW_OP_bregx && cfa->number == ARCH_SP &&
	    cfa->number2 == ARCH_CALL_PUSHES_BYTES)
		return FRAME_AS_CALLED;
	return FRAME_BUILT;
}
