// SPDX-License-Identifier: GPL-2.0-only
#include "symbol/elf_strings.h"

#define MAX_WHOLE_BYTES (256 << 10)
#define FIRST_READ_BYTES 256
#define MAX_STRING_BYTES (1 << 20)

void elf_strings_open(struct elf_strings *strings, struct elf_file *file, size_t section,
		      bool whole)
{
	const GElf_Shdr *header = &strings->header;

	*strings = (struct elf_strings){ file, section };
	hash_init(&strings->read, sizeof(u32), sizeof(char *));
	gelf_getshdr(elf_getscn(file->elf, section), &strings->header);
	strings->whole = whole || file->image || header->sh_size <= MAX_WHOLE_BYTES ||
			 header->sh_type != SHT_STRTAB || header->sh_flags & SHF_COMPRESSED;
	if (strings->whole && elf_strptr(file->elf, section, 0))
		strings->bytes = header->sh_size;
}

void elf_strings_close(struct elf_strings *strings)
{
	char **string;

	hash_for_each(string, &strings->read)
		free(*string);
	hash_free(&strings->read);
}

static char *read_string(const struct elf_strings *strings, u32 offset)
{
	const GElf_Shdr *header = &strings->header;
	u64 room = header->sh_size - MIN(offset, header->sh_size);

	for (size_t len = FIRST_READ_BYTES; len <= MAX_STRING_BYTES; len *= 8) {
		__autofree char *text = xreallocarray(NULL, len, 1);
		size_t got = elf_read_offset(strings->file, header->sh_offset + offset, text,
					     MIN(len, room));

		if (memchr(text, '\0', got))
			return elf_file_changed(strings->file) ? NULL : xstrdup(text);
		if (got < len)
			break;
	}
	return NULL;
}

const char *elf_strings_get(struct elf_strings *strings, u32 offset)
{
	char **known, *string;

	if (strings->whole)
		return strings->bytes ?
			       elf_strptr(strings->file->elf, strings->section, offset) ?: "" :
			       "";
	known = hash_find(&strings->read, &offset);
	if (known)
		return *known;
	string = read_string(strings, offset);
	if (!string)
		return "";
	*(char **)hash_insert(&strings->read, &offset) = string;
	strings->bytes += strlen(string) + 1;
	return string;
}
