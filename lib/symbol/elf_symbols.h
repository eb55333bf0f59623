/* SPDX-License-Identifier: GPL-2.0-only */
/* The functions of one program or library, gathered from any number of symbol tables. */
#pragma once

#include "symbol/elf_file.h"
#include "symbol/symbol.h"

/* The names of a .symtab of up to this size are read with it, and others as they are needed. */
#define SMALL_SYMTAB_BYTES (1 << 20)

struct elf_symbols;

struct elf_symbols *elf_symbols_new(void);
void elf_symbols_free(struct elf_symbols *symbols);

/* @type is SHT_SYMTAB or SHT_DYNSYM. Borrows @file, if any. Returns whether it had any function. */
bool elf_symbols_add(struct elf_symbols *symbols, struct elf_file *file, GElf_Word type);
/* The name of number @index in the .dynsym that was added, or "". */
const char *elf_symbols_dynamic_name(struct elf_symbols *symbols, size_t index);

/* The innermost function that holds @address, under the name that a programmer would call. */
bool elf_symbols_find(struct elf_symbols *symbols, u64 address, struct symbol *symbol);
/*
 * Assembly often has symbols without a size. One of those holds the code up to the next symbol, or
 * the end of its section. If local symbols are missing, the CFI of @elf says where theirs starts.
 */
bool elf_symbols_find_unsized(struct elf_symbols *symbols, Elf *elf, u64 address,
			      struct symbol *symbol);
/* Whether any table had a function that is not exported. */
bool elf_symbols_have_locals(const struct elf_symbols *symbols);

size_t elf_symbols_bytes(const struct elf_symbols *symbols);
