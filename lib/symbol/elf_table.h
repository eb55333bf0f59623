/* SPDX-License-Identifier: GPL-2.0-only */
/* The symbol tables of an ELF file: a walk through one, and a search by name. */
#pragma once

#include "symbol/elf_file.h"

struct elf_table {
	Elf *elf;
	Elf_Data *data;
	Elf_Data *versions; /* of .dynsym */
	GElf_Shdr header;
	bool is_arm;
	bool nameless; /* set it to get "" for each name, and spare reading the strings */

	/* After each step: */
	int index;
	GElf_Sym symbol;
	const char *name; /* never NULL, and valid as long as `elf` */
	int source_file;  /* for a local symbol, the index of the STT_FILE before it; else 0 */
};

/* @type is SHT_DYNSYM or SHT_SYMTAB. It is empty if @elf is NULL, or has no such table. */
struct elf_table elf_table_begin(Elf *elf, GElf_Word type);
bool elf_table_next(struct elf_table *table);

/* Of the symbols that share a name, the highest is the one that a new program would link to. */
enum symbol_rank { RANK_IMPORTED = -1, RANK_LOCAL, RANK_OLD_VERSION, RANK_WEAK, RANK_GLOBAL };

enum symbol_rank elf_table_rank(const struct elf_table *table);
/* Completes the @rank that a nameless walk gave. */
enum symbol_rank symbol_rank_with_name(enum symbol_rank rank, const char *name);

/* Whether it has an address in this file. */
static inline bool elf_symbol_is_placed(const GElf_Sym *symbol)
{
	return symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS;
}

/* How far the section of code that holds @symbol goes on from there; 0 if it is not in one. */
u64 elf_symbol_code_after(Elf *elf, const GElf_Sym *symbol);
/* A function, or a label in code. Assembly often gives its symbols no type or size. */
bool elf_symbol_is_code(Elf *elf, const GElf_Sym *symbol);

struct elf_match {
	GElf_Sym symbol;
	enum symbol_rank rank; /* a weak one counts as global */
	const char *version;   /* "" if it has none */
	int source_file;
};

typedef VEC(struct elf_match) elf_match_vec;

/* Appends every version of @name in one table. With @demangled, it is compared after demangle(). */
void elf_find_symbols(Elf *elf, GElf_Word type, const char *name, bool demangled,
		      elf_match_vec *matches);
/* Keeps those of the highest rank, one for each address, in order of address. */
void elf_matches_keep_best(elf_match_vec *matches);
