/* SPDX-License-Identifier: GPL-2.0-only */
/* What a file's code and debug information say about a function. */
#pragma once

#include "probe/code_file.h"

/*
 * A linker folds functions that have the same code, and nothing then tells their calls apart. If
 * another one is at @symbol, this says so, for the caller to free; else NULL.
 */
char *function_check_shared(const struct function *function, const struct code_symbol *symbol);

/* What an IFUNC chooses on this machine, or 0 if that cannot be learnt without running its code. */
u64 function_resolve_indirect(const struct code_file *file, const struct code_symbol *symbol);

/*
 * Some functions that have a copy of @name inlined, as "a, b", or NULL. Unless @address is 0, only
 * the unit with that address is searched. The caller frees it.
 */
char *function_find_inlining_callers(Dwarf *dwarf, const char *name, u64 address);
