// SPDX-License-Identifier: GPL-2.0-only
#include "symbol/dwarf_view.h"

#include <dwarf.h>
#include <endian.h>
#include <zlib.h>
#include <zstd.h>

#include "symbol/elf_file.h"

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif
/* More than any DWARF shrinks by, so that a damaged size does not exhaust memory. */
#define MAX_COMPRESSION_RATIO 4096
#define GNU_MAGIC "ZLIB"
#define NAME_BYTES 24
#define UNIT_TYPE_OFFSET 6

static const char *const names[NR_DWARF_SECTIONS] = {
	[DWARF_INFO] = "debug_info",
	[DWARF_ABBREV] = "debug_abbrev",
	[DWARF_STR] = "debug_str",
	[DWARF_STR_OFFSETS] = "debug_str_offsets",
	[DWARF_RNGLISTS] = "debug_rnglists",
	[DWARF_RANGES] = "debug_ranges",
	[DWARF_ADDR] = "debug_addr",
	[DWARF_LINE] = "debug_line",
	[DWARF_LINE_STR] = "debug_line_str",
	[DWARF_FRAME] = "debug_frame",
	[DWARF_CU_INDEX] = "debug_cu_index",
	[DWARF_SUP] = "debug_sup",
	[DWARF_ALTLINK] = "gnu_debugaltlink",
};

static const char *suffix_of(const struct dwarf_sections *sections, enum dwarf_section which)
{
	return sections->split && which != DWARF_CU_INDEX ? ".dwo" : "";
}

/* Returns NULL, or the problem. */
static const char *inflate_into(u8 *to, size_t size, struct dwarf_bytes from, u32 method)
{
	uLongf len = size;
	bool done = false;

	if (method == ELFCOMPRESS_ZLIB)
		done = uncompress(to, &len, from.at, from.len) == Z_OK && len == size;
	else if (method == ELFCOMPRESS_ZSTD)
		done = ZSTD_decompress(to, size, from.at, from.len) == size;
	return done ? NULL : "its compressed DWARF is damaged";
}

static struct dwarf_bytes inflated(struct dwarf_sections *sections, struct dwarf_bytes from,
				   u64 size, u32 method)
{
	__autofree u8 *to = NULL;
	const char *problem;

	size = MIN(size, from.len * MAX_COMPRESSION_RATIO);
	to = size ? malloc(size) : NULL;
	if (!to)
		return (struct dwarf_bytes){};
	problem = inflate_into(to, size, from, method);
	if (problem) {
		sections->problem = problem;
		return (struct dwarf_bytes){};
	}
	vec_push(&sections->inflated, to);
	return (struct dwarf_bytes){ TAKE(to), size };
}

static struct dwarf_bytes contents(struct dwarf_sections *sections, Elf *elf, Elf_Scn *section,
				   const GElf_Shdr *header, bool gnu)
{
	const Elf_Data *data = elf_rawdata(section, NULL);
	size_t word = elf_is_64_bit(elf) ? 8 : 4;
	struct dwarf_bytes bytes = {};
	u32 method = ELFCOMPRESS_ZLIB;
	u64 size;

	if (data && data->d_buf)
		bytes = (struct dwarf_bytes){ data->d_buf, data->d_size };
	if (header->sh_flags & SHF_COMPRESSED) {
		/* An Elf_Chdr: the method, the size and an alignment. */
		method = bytes_take(&bytes, word);
		size = bytes_take(&bytes, word);
		bytes_take(&bytes, word);
	} else if (gnu) {
		bytes_take(&bytes, strlen(GNU_MAGIC));
		size = be64toh(bytes_take(&bytes, sizeof(size)));
	} else {
		return bytes;
	}
	return inflated(sections, bytes, size, method);
}

/* In a .dwo, gcc gives each type unit of DWARF 5 a section of the same name as the code's. */
static bool holds_types(struct dwarf_bytes info)
{
	return bytes_element(info, 2, 2) >= 5 &&
	       bytes_element(info, UNIT_TYPE_OFFSET, 1) == DW_UT_split_type;
}

struct dwarf_bytes dwarf_sections_read(struct dwarf_sections *sections, Elf *elf,
				       enum dwarf_section which)
{
	struct dwarf_bytes *bytes = &sections->of[which];
	GElf_Ehdr file;
	GElf_Shdr header;
	size_t strings;

	if (!gelf_getehdr(elf, &file) || elf_getshdrstrndx(elf, &strings))
		return *bytes;
	if (file.e_ident[EI_DATA] == ELFDATA2MSB) {
		sections->problem = "no source lines, since kscope does not read big-endian DWARF";
		return *bytes;
	}
	sections->machine = file.e_machine;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *name = NULL, *gnu, *rest;

		if (gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS)
			name = elf_strptr(elf, strings, header.sh_name);
		gnu = skip_prefix(name ?: "", ".z");
		rest = skip_prefix(gnu ?: (name && *name ? name + 1 : ""), names[which]);
		if (!rest || !streq(rest, suffix_of(sections, which)))
			continue;
		*bytes = contents(sections, elf, section, &header, gnu);
		if (which != DWARF_INFO || !holds_types(*bytes))
			break;
	}
	/* libdw would read past the end of a damaged string section. The buffer is a copy. */
	if ((which == DWARF_STR || which == DWARF_LINE_STR) && bytes->len)
		((u8 *)bytes->at)[bytes->len - 1] = '\0';
	return *bytes;
}

void dwarf_sections_free(struct dwarf_sections *sections)
{
	vec_for_each(buffer, &sections->inflated)
		free(*buffer);
	vec_free(&sections->inflated);
}

/* An ELF file in which each section has one byte, until libelf is told where its bytes are. */
struct headers {
	Elf64_Ehdr file;
	Elf64_Shdr null, strings, sections[DWARF_CU_INDEX];
	char names[1 + DWARF_CU_INDEX][NAME_BYTES];
};

static struct headers *make_headers(const struct dwarf_sections *sections)
{
	struct headers *headers = NEW(struct headers);

	headers->file = (Elf64_Ehdr){
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			     EV_CURRENT },
		.e_type = ET_DYN,
		.e_machine = sections->machine,
		.e_version = EV_CURRENT,
		.e_shoff = offsetof(struct headers, null),
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = 2 + ARRAY_SIZE(headers->sections),
		.e_shstrndx = 1,
	};
	headers->strings = (Elf64_Shdr){ .sh_type = SHT_STRTAB,
					 .sh_offset = offsetof(struct headers, names),
					 .sh_size = sizeof(headers->names) };
	for (size_t i = 0; i < ARRAY_SIZE(headers->sections); i++) {
		if (!sections->of[i].len)
			continue;
		snprintf(headers->names[1 + i], NAME_BYTES, ".%s%s", names[i],
			 suffix_of(sections, i));
		headers->sections[i] = (Elf64_Shdr){ .sh_name = (1 + i) * NAME_BYTES,
						     .sh_type = SHT_PROGBITS,
						     .sh_size = 1 };
	}
	return headers;
}

static void point_at(Elf_Data *data, struct dwarf_bytes bytes)
{
	if (!data)
		return;
	data->d_buf = (void *)bytes.at;
	data->d_size = bytes.len;
}

void dwarf_view_open(struct dwarf_view *view, const struct dwarf_sections *sections)
{
	view->headers = make_headers(sections);
	view->elf = elf_memory(view->headers, sizeof(struct headers));
	for (size_t i = 0; i < DWARF_CU_INDEX; i++) {
		Elf_Scn *section = sections->of[i].len ? elf_getscn(view->elf, 2 + i) : NULL;

		/* Which of the two libdw asks for depends on its version. */
		point_at(elf_getdata(section, NULL), sections->of[i]);
		point_at(elf_rawdata(section, NULL), sections->of[i]);
	}
	view->dwarf = dwarf_begin_elf(view->elf, DWARF_C_READ, NULL);
}

static void name_section(struct headers *headers, size_t index, const char *name, u64 address)
{
	snprintf(headers->names[1 + index], NAME_BYTES, "%s", name);
	headers->sections[index] = (Elf64_Shdr){ .sh_name = (1 + index) * NAME_BYTES,
						 .sh_type = SHT_PROGBITS,
						 .sh_addr = address,
						 .sh_size = 1 };
}

static void show_section(Elf_Scn *shown, Elf_Scn *section)
{
	const Elf_Data *data = elf_rawdata(section, NULL);
	struct dwarf_bytes bytes = { data ? data->d_buf : NULL,
				     data && data->d_buf ? data->d_size : 0 };

	point_at(elf_getdata(shown, NULL), bytes);
	point_at(elf_rawdata(shown, NULL), bytes);
}

/*
 * libdw misses the search table if that follows .eh_frame, as gold puts it, and then reads every
 * entry before the one that is wanted. So it is shown the two in the other order.
 */
void dwarf_view_open_eh_frame(struct dwarf_view *view, Elf *elf)
{
	static const char *const wanted[] = { ".eh_frame_hdr", ".eh_frame" };
	GElf_Shdr found[2];
	Elf_Scn *sections[] = { elf_section_named(elf, wanted[0], &found[0]),
				elf_section_named(elf, wanted[1], &found[1]) };
	GElf_Ehdr file = elf_header(elf);
	struct headers *headers;

	/* Failing the section, libdw reads the whole file, and libelf leaks the sections it has read. */
	if (!sections[1] && elf_nextscn(elf, NULL))
		return;
	if (!sections[0] || elf_ndxscn(sections[0]) < elf_ndxscn(sections[1]) ||
	    file.e_ident[EI_CLASS] != ELFCLASS64 || file.e_ident[EI_DATA] != ELFDATA2LSB) {
		view->eh_frame = dwarf_getcfi_elf(elf);
		return;
	}
	view->headers = headers =
		make_headers(&(struct dwarf_sections){ .machine = file.e_machine });
	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
		name_section(headers, i, wanted[i], found[i].sh_addr);
	view->elf = elf_memory(view->headers, sizeof(struct headers));
	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
		show_section(elf_getscn(view->elf, 2 + i), sections[i]);
	view->eh_frame = dwarf_getcfi_elf(view->elf);
}

void dwarf_view_open_entries(struct dwarf_view *view, u16 machine, struct dwarf_bytes entries,
			     u64 address)
{
	struct headers *headers = make_headers(&(struct dwarf_sections){ .machine = machine });

	name_section(headers, 0, ".eh_frame", address);
	headers->file.e_shnum = 3;
	view->headers = headers;
	view->elf = elf_memory(view->headers, sizeof(struct headers));
	point_at(elf_getdata(elf_getscn(view->elf, 2), NULL), entries);
	point_at(elf_rawdata(elf_getscn(view->elf, 2), NULL), entries);
	view->eh_frame = dwarf_getcfi_elf(view->elf);
}

void dwarf_view_close(struct dwarf_view *view)
{
	dwarf_cfi_end(view->eh_frame);
	dwarf_end(view->dwarf);
	elf_end(view->elf);
	free(view->headers);
	*view = (struct dwarf_view){};
}
