// SPDX-License-Identifier: GPL-2.0-only
#include "unwind/unwind_eh_frame.h"

#include "symbol/module.h"

/* Such a section costs less to read at once, and then outlasts an overwriting of the file. */
#define MAX_WHOLE_BYTES (256 << 10)
#define FIRST_READ_BYTES 256
#define MAX_ENTRY_BYTES (16 << 20)
/* Each entry starts with its length. An FDE goes on with the distance back to its CIE. */
#define LENGTH_BYTES 4
#define HEAD_BYTES 8
#define NOWHERE UINT64_MAX

void eh_frame_open(struct eh_frame *frames, struct module *module)
{
	Elf *elf = module_elf(module);
	GElf_Ehdr file = elf_header(elf);

	*frames = (struct eh_frame){ module, .machine = file.e_machine, .cie_at = NOWHERE,
				     .fde_at = NOWHERE };
	if (elf_section_named(elf, ".eh_frame", &frames->section) &&
	    frames->section.sh_size > MAX_WHOLE_BYTES && elf_is_64_bit(elf) &&
	    file.e_ident[EI_DATA] == ELFDATA2LSB)
		frames->index = eh_frame_index_read(elf);
	if (!frames->index.len)
		dwarf_view_open_eh_frame(&frames->view, elf);
}

void eh_frame_close(struct eh_frame *frames)
{
	dwarf_view_close(&frames->view);
	vec_free(&frames->shown);
}

/* Reads @len bytes from @at in the section, to just past the end of `shown`. */
static bool read_ahead(struct eh_frame *frames, u64 at, size_t len)
{
	entry_bytes *shown = &frames->shown;

	if (shown->cap < shown->len + len) {
		shown->cap = shown->len + len;
		shown->at = xreallocarray(shown->at, shown->cap, 1);
	}
	return module_read(frames->module, frames->section.sh_offset + at, shown->at + shown->len,
			   len);
}

static u32 word_at(const u8 *bytes)
{
	u32 word;

	memcpy(&word, bytes, sizeof(word));
	return word;
}

static bool append_entry(struct eh_frame *frames, u64 at)
{
	u64 room = frames->section.sh_size - MIN(at, frames->section.sh_size), len;

	if (room < HEAD_BYTES || !read_ahead(frames, at, MIN(room, FIRST_READ_BYTES)))
		return false;
	len = LENGTH_BYTES + (u64)word_at(frames->shown.at + frames->shown.len);
	if (len < HEAD_BYTES || len > MIN(room, MAX_ENTRY_BYTES) ||
	    (len > FIRST_READ_BYTES && !read_ahead(frames, at, len)))
		return false;
	frames->shown.len += len;
	return true;
}

static bool append_fde(struct eh_frame *frames, u64 at, u64 *cie_at)
{
	frames->shown.len = frames->cie_len;
	if (!append_entry(frames, at))
		return false;
	*cie_at = at + LENGTH_BYTES - word_at(frames->shown.at + frames->cie_len + LENGTH_BYTES);
	return true;
}

/* Most functions share a CIE, so the last one is kept. */
static bool read_entries(struct eh_frame *frames, u64 fde_at)
{
	u64 cie_at;

	if (!append_fde(frames, fde_at, &cie_at))
		return false;
	if (cie_at == frames->cie_at)
		return true;
	frames->cie_at = NOWHERE;
	frames->shown.len = frames->cie_len = 0;
	if (!append_entry(frames, cie_at))
		return false;
	frames->cie_at = cie_at;
	frames->cie_len = frames->shown.len;
	return append_fde(frames, fde_at, &cie_at);
}

Dwarf_CFI *eh_frame_around(struct eh_frame *frames, u64 address)
{
	const struct eh_frame_index_entry *entry = eh_frame_index_find(&frames->index, address);
	u64 fde_at;
	u32 distance;

	if (!frames->index.len)
		return frames->view.eh_frame;
	if (!entry)
		return NULL;
	fde_at = frames->index.base + entry->fde - frames->section.sh_addr;
	if (fde_at == frames->fde_at)
		return frames->view.eh_frame;
	dwarf_view_close(&frames->view);
	frames->fde_at = NOWHERE;
	if (!read_entries(frames, fde_at))
		return NULL;
	frames->fde_at = fde_at;
	distance = frames->cie_len + LENGTH_BYTES;
	memcpy(frames->shown.at + distance, &distance, sizeof(distance));
	/* The FDE stays at its address, since it gives its function's as a distance from there. */
	dwarf_view_open_entries(&frames->view, frames->machine,
				(struct dwarf_bytes){ frames->shown.at, frames->shown.len },
				frames->section.sh_addr + fde_at - frames->cie_len);
	return frames->view.eh_frame;
}
