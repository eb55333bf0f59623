/* SPDX-License-Identifier: GPL-2.0-only */
/* Names the stubs through which a file calls other files. No symbol table lists them. */
#pragma once

#include <gelf.h>

#include <kscope/base.h>

struct plt_entry {
	u64 start;
	const char *target; /* NULL if an IFUNC resolver in this file chooses it */
	u64 resolver;
	u32 symbol; /* the index of `target` in .dynsym */
};

/* Whether @address lies in a stub. */
bool plt_find(Elf *elf, u64 address, struct plt_entry *entry);
/* Likewise, but leaves `target` NULL, which spares reading all names. */
bool plt_find_unnamed(Elf *elf, u64 address, struct plt_entry *entry);
/* Whether the dynamic linker fills the pointer at @slot. That leaves `start` alone. */
bool plt_find_slot(Elf *elf, u64 slot, struct plt_entry *entry);

typedef VEC(u64) plt_address_vec;

/* Appends the slots through which the file calls the function @name, and the stubs that use them. */
void plt_find_import(Elf *elf, const char *name, plt_address_vec *addresses);
