/* SPDX-License-Identifier: GPL-2.0-only */
/* The functions of one program or library, gathered from any number of symbol tables. */
#pragma once

#include <gelf.h>

#include "symbol/symbol.h"

struct elf_symbols;

struct elf_symbols *elf_symbols_new(void);
void elf_symbols_free(struct elf_symbols *symbols);

/* @type is SHT_SYMTAB or SHT_DYNSYM. Borrows from @elf. Returns whether it had any function. */
bool elf_symbols_add(struct elf_symbols *symbols, Elf *elf, GElf_Word type);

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
