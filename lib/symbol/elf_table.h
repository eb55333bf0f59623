/* SPDX-License-Identifier: GPL-2.0-only */
/* A walk through one symbol table of an ELF file. */
#pragma once

#include "symbol/elf_file.h"

struct elf_table {
	Elf *elf;
	Elf_Data *data;
	GElf_Shdr header;

	/* After each step: */
	int index;
	GElf_Sym symbol;
	const char *name; /* never NULL */
};

/* @type is SHT_DYNSYM or SHT_SYMTAB. It is empty if @elf is NULL, or has no such table. */
static inline struct elf_table elf_table_begin(Elf *elf, GElf_Word type)
{
	struct elf_table table = { elf, .index = -1 };

	table.data = elf_getdata(elf_section_of_type(elf, type, &table.header), NULL);
	return table;
}

static inline bool elf_table_next(struct elf_table *table)
{
	if (!table->data || !gelf_getsym(table->data, ++table->index, &table->symbol))
		return false;
	table->name = elf_strptr(table->elf, table->header.sh_link, table->symbol.st_name) ?: "";
	return true;
}
