/* SPDX-License-Identifier: GPL-2.0-only */
/* A walk through one symbol table of an ELF file. */
#pragma once

#include "symbol/elf_file.h"

struct elf_table {
	Elf *elf;
	Elf_Data *data;
	GElf_Shdr header;
	bool is_arm;

	/* After each step: */
	int index;
	GElf_Sym symbol;
	const char *name; /* never NULL */
};

/* @type is SHT_DYNSYM or SHT_SYMTAB. It is empty if @elf is NULL, or has no such table. */
static inline struct elf_table elf_table_begin(Elf *elf, GElf_Word type)
{
	struct elf_table table = { elf, .index = -1 };
	GElf_Ehdr file;

	table.is_arm = gelf_getehdr(elf, &file) && file.e_machine == EM_ARM;
	table.data = elf_getdata(elf_section_of_type(elf, type, &table.header), NULL);
	return table;
}

static inline bool elf_table_next(struct elf_table *table)
{
	if (!table->data || !gelf_getsym(table->data, ++table->index, &table->symbol))
		return false;
	table->name = elf_strptr(table->elf, table->header.sh_link, table->symbol.st_name) ?: "";
	/* The low bit only marks Thumb code. */
	if (table->is_arm && GELF_ST_TYPE(table->symbol.st_info) != STT_OBJECT &&
	    GELF_ST_TYPE(table->symbol.st_info) != STT_NOTYPE)
		table->symbol.st_value &= ~UINT64_C(1);
	return true;
}

/* Whether it has an address in this file. */
static inline bool elf_symbol_is_placed(const GElf_Sym *symbol)
{
	return symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS;
}

/* Arm and RISC-V mark code and data with $x, $t, $d and so on; an assembler may keep .L labels. */
static inline bool is_marker(const char *name)
{
	return !*name || *name == '$' || skip_prefix(name, ".L");
}
