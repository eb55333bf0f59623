/* SPDX-License-Identifier: GPL-2.0-only */
/* A string table. A large program has megabytes of names, of which a profile needs a few. */
#pragma once

#include "symbol/elf_file.h"

struct elf_strings {
	struct elf_file *file;
	size_t section;
	GElf_Shdr header;
	bool whole;	  /* libelf has all of it */
	struct hash read; /* else: by offset, the strings that were asked for */
	size_t bytes;
};

/* Reads all of it now if it is small, or if asked for the @whole. @file must outlive it. */
void elf_strings_open(struct elf_strings *strings, struct elf_file *file, size_t section,
		      bool whole);
void elf_strings_close(struct elf_strings *strings);

/* Valid until @strings is closed. It is "" if it cannot be read, or the file was overwritten. */
const char *elf_strings_get(struct elf_strings *strings, u32 offset);
