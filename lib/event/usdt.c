// SPDX-License-Identifier: GPL-2.0-only
#include "event/usdt.h"

#include <fcntl.h>

#include "arch/arch.h"
#include "stack/elf_file.h"

#define NT_STAPSDT 3

/* A note's body: three addresses, then the provider, the name and the arguments as strings. */
struct note {
	u64 address, base, semaphore;
};

static u64 file_offset(const struct elf_file *file, u64 address)
{
	vec_for_each(segment, &file->segments)
		if (address - segment->p_vaddr < segment->p_filesz)
			return address - segment->p_vaddr + segment->p_offset;
	return 0;
}

/* Each is SIZE@OPERAND in the assembler's syntax. On arm64 an operand may hold ", ". */
static void add_operands(const char *arguments, string_vec *operands)
{
	for (const char *at = strchr(arguments, '@'); at; at = strchr(at, '@')) {
		size_t len = *++at == '[' ? strcspn(at, "]") + 1 : strcspn(at, " ");
		__autofree char *operand = xstrndup(at, len);

		vec_push(operands, arch_tracefs_operand(operand) ?: xstrdup(""));
	}
}

static void add_note(const struct elf_file *file, const char *body, size_t size,
		     const char *provider, const char *name, usdt_vec *probes)
{
	const char *text = body + sizeof(struct note), *end = body + size;
	struct usdt_probe probe = {};
	GElf_Shdr base = {};
	struct note note;
	u64 shift;

	if (size <= sizeof(note) || end[-1] || !streq(text, provider))
		return;
	text += strlen(text) + 1;
	if (text == end || !streq(text, name))
		return;
	text += strlen(text) + 1;

	/* Prelinking moves the code but not the notes; this section tells by how much. */
	memcpy(&note, body, sizeof(note));
	shift = elf_section_named(file->elf, ".stapsdt.base", &base) ? base.sh_addr - note.base : 0;
	probe.file_offset = file_offset(file, note.address + shift);
	probe.semaphore_offset = note.semaphore ? file_offset(file, note.semaphore + shift) : 0;
	if (!probe.file_offset)
		return;
	add_operands(text == end ? "" : text, &probe.operands);
	vec_push(probes, probe);
}

void usdt_find(const char *path, const char *provider, const char *name, usdt_vec *probes)
{
	__cleanup(elf_file_freep) struct elf_file *file =
		elf_file_open(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
	size_t next = 0, name_at, body_at;
	GElf_Shdr section;
	GElf_Nhdr header;
	Elf_Data *notes;

	if (!file || gelf_getclass(file->elf) != ELFCLASS64)
		return;
	notes = elf_getdata(elf_section_named(file->elf, ".note.stapsdt", &section), NULL);
	while (notes && (next = gelf_getnote(notes, next, &header, &name_at, &body_at)))
		if (header.n_type == NT_STAPSDT)
			add_note(file, (const char *)notes->d_buf + body_at, header.n_descsz,
				 provider, name, probes);
}

void usdt_vec_free(usdt_vec *probes)
{
	vec_for_each(probe, probes)
		string_vec_free(&probe->operands);
	vec_free(probes);
}
