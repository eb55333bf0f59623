/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds a function in a program or library, for a uprobe. */
#pragma once

#include <libelf.h>

#include "base/error.h"

struct elf_function {
	u64 address, file_offset;
	u64 size; /* 0 if unknown */
};

/* @name is NAME, NAME@VERSION, NAME@@VERSION or a link-time 0xADDRESS. @path is for messages. */
int elf_find_function(int fd, const char *path, const char *name, struct elf_function *function,
		      struct error *err);

/* Where the file has the code of a link-time @address. False if it loads none there. */
bool elf_code_offset(Elf *elf, u64 address, u64 *offset);
bool elf_is_go(Elf *elf);

/* As C++ and Rust spell their names. */
static inline bool elf_name_is_mangled(const char *name)
{
	return skip_prefix(name, "_Z") || skip_prefix(name, "_R");
}
