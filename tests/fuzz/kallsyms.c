// SPDX-License-Identifier: GPL-2.0-only
/* A copy of /proc/kallsyms from another machine, and the same bytes as ELF notes. */
#include "fuzz.h"

#include "symbol/elf_file.h"
#include "symbol/kallsyms.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	__cleanup(fclosep) FILE *file = size ? fmemopen((void *)data, size, "r") : NULL;
	__autofree char *text = xstrndup((const char *)data, size);
	struct kallsyms *kallsyms = kallsyms_from_text(file);
	struct elf_notes notes = { (const char *)data, size };

	for (char *rest = text; rest;) {
		struct kernel_symbol listed, found;

		if (!kallsyms_parse_line(strsep(&rest, "\n"), &listed))
			continue;
		if (kallsyms_find_code(kallsyms, listed.start, &found))
			assert(found.start <= listed.start && found.name);
	}
	kallsyms_free(kallsyms);
	while (elf_notes_next(&notes, "GNU", NT_GNU_BUILD_ID))
		assert(notes.body + notes.len <= (const char *)data + size);
	return 0;
}
