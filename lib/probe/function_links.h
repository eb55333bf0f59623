/* SPDX-License-Identifier: GPL-2.0-only */
/* Calls between files: where an import may lead, and who calls a function. */
#pragma once

#include <kscope/probes.h>
#include "symbol/plt.h"

struct code_place {
	struct code_file *file;
	u64 address;
};

typedef VEC(struct code_place) code_place_vec;

/* Appends every function that an @import of @file may be. It may add libraries to @files. */
void function_find_imported(struct code_files *files, struct code_file *file,
			    const struct plt_entry *import, code_place_vec *targets);

/*
 * Appends the address after each call of the function at @start that names it, in any of @files.
 * That reads all the code of its own file, and of those that import it.
 */
void function_find_callers(const struct code_files *files, struct code_place start,
			   code_place_vec *returns);

/* Whether @import is memset(), memcpy() or memmove(), which return their first argument. */
bool function_gives_argument(const struct code_file *file, const struct plt_entry *import);
