// SPDX-License-Identifier: GPL-2.0-only
/* Opens .eh_frame and .debug_frame with libdw. */
#include "stack/unwind_cfi.h"

#include "stack/elf_file.h"

/* Then all are closed, and those still in use are opened again. */
#define MAX_MODULES 4096

struct debug_frame {
	bool sought;
	struct elf_file *file;
	Dwarf *dwarf;
};

struct module_cfi {
	Dwarf_CFI *eh_frame;
	struct debug_frame own, separate;
};

/* An ELF file that has one section besides the names. */
struct lone_section {
	Elf64_Ehdr header;
	Elf64_Shdr sections[3];
	char names[16];
	char contents[];
};

void cfi_tables_init(struct cfi_tables *tables)
{
	hash_init(&tables->by_module, sizeof(struct module *), sizeof(struct module_cfi));
}

static void close_debug_frame(struct debug_frame *frame)
{
	dwarf_end(frame->dwarf);
	elf_file_free(frame->file);
}

static void close_all(struct cfi_tables *tables)
{
	struct module_cfi *cfi;

	hash_for_each(cfi, &tables->by_module) {
		dwarf_cfi_end(cfi->eh_frame);
		close_debug_frame(&cfi->own);
		close_debug_frame(&cfi->separate);
	}
	hash_clear(&tables->by_module);
}

void cfi_tables_free(struct cfi_tables *tables)
{
	close_all(tables);
	hash_free(&tables->by_module);
}

static struct module_cfi *cfi_of(struct cfi_tables *tables, struct module *module)
{
	struct module_cfi *cfi = hash_find(&tables->by_module, &module);

	if (cfi)
		return cfi;
	if (tables->by_module.len == MAX_MODULES)
		close_all(tables);
	cfi = hash_insert(&tables->by_module, &module);
	cfi->eh_frame = dwarf_getcfi_elf(module_elf(module));
	return cfi;
}

/* libdw reads and inflates all the debug sections that it sees, which can take seconds. */
static struct elf_file *extract_section(Elf *elf, const char *name)
{
	const Elf64_Ehdr *header = elf64_getehdr(elf);
	GElf_Shdr section;
	const Elf_Data *data = elf_rawdata(elf_section_named(elf, name, &section), NULL);
	struct lone_section *image;

	if (!header || !data || !data->d_buf)
		return NULL;
	image = xcalloc(1, sizeof(*image) + data->d_size);
	image->header = *header;
	image->header.e_phoff = image->header.e_phnum = 0;
	image->header.e_shoff = offsetof(struct lone_section, sections);
	image->header.e_shnum = ARRAY_SIZE(image->sections);
	image->header.e_shstrndx = 1;
	image->sections[1] = (Elf64_Shdr){ .sh_type = SHT_STRTAB,
					   .sh_offset = offsetof(struct lone_section, names),
					   .sh_size = sizeof(image->names) };
	image->sections[2] = (Elf64_Shdr){ .sh_name = 1,
					   .sh_type = SHT_PROGBITS,
					   .sh_flags = section.sh_flags & SHF_COMPRESSED,
					   .sh_offset = offsetof(struct lone_section, contents),
					   .sh_size = data->d_size };
	snprintf(image->names + 1, sizeof(image->names) - 1, "%s", name);
	memcpy(image->contents, data->d_buf, data->d_size);
	return elf_file_from_image(image, sizeof(*image) + data->d_size);
}

static void open_debug_frame(struct debug_frame *frame, Elf *elf)
{
	frame->sought = true;
	frame->file = extract_section(elf, ".debug_frame") ?: extract_section(elf, ".zdebug_frame");
	if (frame->file)
		frame->dwarf = dwarf_begin_elf(frame->file->elf, DWARF_C_READ, NULL);
}

static Dwarf_Frame *row_in(Dwarf_CFI *cfi, u64 address)
{
	Dwarf_Frame *row;

	return cfi && dwarf_cfi_addrframe(cfi, address, &row) == 0 ? row : NULL;
}

Dwarf_Frame *cfi_eh_frame_row(struct cfi_tables *tables, struct module *module, u64 address)
{
	return row_in(cfi_of(tables, module)->eh_frame, address);
}

Dwarf_Frame *cfi_debug_frame_row(struct cfi_tables *tables, struct module *module, u64 address)
{
	struct module_cfi *cfi = cfi_of(tables, module);
	Dwarf_Frame *row;

	if (!cfi->own.sought)
		open_debug_frame(&cfi->own, module_elf(module));
	row = row_in(dwarf_getcfi(cfi->own.dwarf), address);
	if (row)
		return row;
	if (!cfi->separate.sought)
		open_debug_frame(&cfi->separate, module_debug_elf(module));
	return row_in(dwarf_getcfi(cfi->separate.dwarf), address);
}
