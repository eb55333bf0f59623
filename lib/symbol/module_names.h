/* SPDX-License-Identifier: GPL-2.0-only */
/* Names the addresses in a module of user space, from the best source that it has. */
#pragma once

#include <kscope/stack.h>
#include "symbol/sources.h"
#include "symbol/symbol.h"

/* Reads a small symbol table now, since a file that is being worked on may be overwritten. */
void module_read_early(struct module *module);

/* @address is the file's own virtual address. The first call reads the symbols. */
bool module_find_symbol(struct module *module, u64 address, struct symbol *symbol);
bool module_find_name(struct module *module, const char *name, u64 *address);
/* See sources_find(). */
const char *module_find_sources(struct module *module, u64 address, source_vec *chain);

/* Reads on in a JIT module's map. The result changes whenever its names may have. */
u64 module_refresh(struct module *module);

/* Why @address has no name, and the remedy; NULL if nothing would help. */
const char *module_problem(struct module *module, u64 address);
size_t module_symbol_bytes(const struct module *module);
