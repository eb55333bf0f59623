/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the one function that a uprobe event names. function_search.h has globs and lists. */
#pragma once

#include <kscope/base.h>

struct elf_function {
	u64 address, file_offset;
	u64 size; /* 0 if unknown */
};

/* @name is NAME, NAME@VERSION, NAME@@VERSION or a link-time 0xADDRESS. @path is for messages. */
int elf_find_function(int fd, const char *path, const char *name, struct elf_function *function,
		      struct error *err);
