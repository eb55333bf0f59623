// SPDX-License-Identifier: GPL-2.0-only
/*
 * Linkers order and size the stubs as they please. But each stub jumps through a slot of the GOT,
 * and the relocation of that slot names the target.
 */
#include "symbol/plt.h"

#include "symbol/elf_file.h"

#define STUB_MAX_BYTES 24

static const char *const sections[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };

/* The bytes from some address on, padded with zeroes. */
struct stub {
	u64 start;
	u8 code[STUB_MAX_BYTES];
};

static bool read_stub(Elf_Scn *section, const GElf_Shdr *header, u64 start, struct stub *stub)
{
	Elf_Data *data = elf_getdata(section, NULL);
	u64 offset = start - header->sh_addr;

	if (!data || !data->d_buf || offset >= data->d_size)
		return false;
	*stub = (struct stub){ start };
	memcpy(stub->code, (u8 *)data->d_buf + offset, MIN(STUB_MAX_BYTES, data->d_size - offset));
	return true;
}

static u32 word_at(const u8 *code)
{
	u32 word;

	memcpy(&word, code, sizeof(word));
	return word;
}

/* [endbr] [mov $index, %r11d] [bnd] jmp *SLOT */
static u64 x86_slot(Elf *elf, const struct stub *stub, bool wide)
{
	const u8 *at = stub->code;
	GElf_Shdr got;

	at += memcmp(at, "\xf3\x0f\x1e", 3) ? 0 : 4;
	at += memcmp(at, "\x41\xbb", 2) ? 0 : 6;
	at += *at == 0xf2;
	if (!memcmp(at, "\xff\x25", 2))
		return wide ? stub->start + (at + 6 - stub->code) + (s32)word_at(at + 2) :
			      word_at(at + 2);
	/* Position-independent i386 code keeps the GOT's address in %ebx. */
	if (!wide && !memcmp(at, "\xff\xa3", 2) &&
	    (elf_section_named(elf, ".got.plt", &got) || elf_section_named(elf, ".got", &got)))
		return (u32)(got.sh_addr + word_at(at + 2));
	return 0;
}

/* [bti c]  adrp x16, PAGE;  ldr x17, [x16, OFFSET] */
static u64 arm64_slot(const struct stub *stub)
{
	size_t skip = word_at(stub->code) == 0xd503245f ? 4 : 0;
	u32 adrp = word_at(stub->code + skip), ldr = word_at(stub->code + skip + 4);
	u64 pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);

	if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
		return 0;
	pages = (pages ^ 1 << 20) - (1 << 20);
	return ((stub->start + skip) & ~UINT64_C(0xfff)) + (pages << 12) + (ldr >> 10 & 0xfff) * 8;
}

/* The slot that @stub jumps through, or 0. */
static u64 slot_of(Elf *elf, u16 machine, const struct stub *stub)
{
	if (machine == EM_X86_64 || machine == EM_386)
		return x86_slot(elf, stub, machine == EM_X86_64);
	return machine == EM_AARCH64 ? arm64_slot(stub) : 0;
}

static bool get_relocation(Elf_Data *data, GElf_Word type, int index, GElf_Rela *rela)
{
	GElf_Rel rel;

	if (type == SHT_RELA)
		return gelf_getrela(data, index, rela);
	if (!gelf_getrel(data, index, &rel))
		return false;
	*rela = (GElf_Rela){ rel.r_offset, rel.r_info };
	return true;
}

static const char *symbol_name(Elf *elf, size_t index)
{
	GElf_Shdr header;
	Elf_Scn *table = elf_section_of_type(elf, SHT_DYNSYM, &header);
	GElf_Sym symbol;

	if (!index || !table || !gelf_getsym(elf_getdata(table, NULL), index, &symbol))
		return NULL;
	return elf_strptr(elf, header.sh_link, symbol.st_name);
}

static bool search_relocations(Elf *elf, const char *name, u64 slot, struct plt_entry *entry)
{
	GElf_Shdr header;
	Elf_Data *data = elf_getdata(elf_section_named(elf, name, &header), NULL);
	GElf_Rela rela;

	for (int i = 0; data && get_relocation(data, header.sh_type, i, &rela); i++) {
		if (rela.r_offset != slot)
			continue;
		entry->target = NULL;
		entry->symbol = GELF_R_SYM(rela.r_info);
		entry->resolver = rela.r_addend;
		return true;
	}
	return false;
}

static bool find_relocation(Elf *elf, u64 slot, struct plt_entry *entry)
{
	return search_relocations(elf, ".rela.plt", slot, entry) ||
	       search_relocations(elf, ".rel.plt", slot, entry) ||
	       search_relocations(elf, ".rela.dyn", slot, entry) ||
	       search_relocations(elf, ".rel.dyn", slot, entry);
}

static bool find_in_section(Elf *elf, const char *name, u64 address, struct plt_entry *entry)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_section_named(elf, name, &header);
	u16 machine = elf_header(elf).e_machine;
	/* Stubs take 8 or 16 bytes on x86, and 16 or 24 on arm64. */
	u64 longest = machine == EM_AARCH64 ? 24 : 16;

	if (!section || address - header.sh_addr >= header.sh_size)
		return false;
	for (u64 back = 0; back < longest; back += 8) {
		struct stub stub;
		u64 slot;

		if (!read_stub(section, &header, (address & ~UINT64_C(7)) - back, &stub))
			break;
		slot = slot_of(elf, machine, &stub);
		entry->start = stub.start;
		if (slot)
			return find_relocation(elf, slot, entry);
	}
	return false;
}

bool plt_find_unnamed(Elf *elf, u64 address, struct plt_entry *entry)
{
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		if (find_in_section(elf, sections[i], address, entry))
			return true;
	return false;
}

bool plt_find(Elf *elf, u64 address, struct plt_entry *entry)
{
	if (!plt_find_unnamed(elf, address, entry))
		return false;
	entry->target = symbol_name(elf, entry->symbol);
	return true;
}

bool plt_find_slot(Elf *elf, u64 slot, struct plt_entry *entry)
{
	if (!find_relocation(elf, slot, entry))
		return false;
	entry->target = symbol_name(elf, entry->symbol);
	return true;
}

static void add_stubs(Elf *elf, u64 slot, plt_address_vec *addresses)
{
	u16 machine = elf_header(elf).e_machine;

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		GElf_Shdr header;
		Elf_Scn *section = elf_section_named(elf, sections[i], &header);
		struct stub stub;

		for (u64 at = 0; section && read_stub(section, &header, header.sh_addr + at, &stub);
		     at += 8)
			if (slot == slot_of(elf, machine, &stub))
				vec_push(addresses, stub.start);
	}
}

void plt_find_import(Elf *elf, const char *name, plt_address_vec *addresses)
{
	static const char *const tables[] = { ".rela.plt", ".rela.dyn" };

	for (size_t table = 0; table < ARRAY_SIZE(tables); table++) {
		GElf_Shdr header, got;
		Elf_Data *data = elf_getdata(elf_section_named(elf, tables[table], &header), NULL);
		GElf_Rela rela;

		/* The other relocations are of pointers in data, such as vtables. */
		if (table && !elf_section_named(elf, ".got", &got))
			continue;
		for (int i = 0; data && get_relocation(data, header.sh_type, i, &rela); i++) {
			if ((table && rela.r_offset - got.sh_addr >= got.sh_size) ||
			    !streq(symbol_name(elf, GELF_R_SYM(rela.r_info)) ?: "", name))
				continue;
			vec_push(addresses, rela.r_offset);
			add_stubs(elf, rela.r_offset, addresses);
		}
	}
}
