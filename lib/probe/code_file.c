// SPDX-License-Identifier: GPL-2.0-only
/* Reads one file's functions. */
#include "probe/code_file.h"

#include <fnmatch.h>

#include <kscope/files.h>
#include "symbol/debug_file.h"
#include "symbol/dwarf_view.h"
#include "symbol/elf_table.h"

void code_files_init(struct code_files *files)
{
	*files = (struct code_files){ .roots = NEW(struct roots) };
	roots_init(files->roots);
}

static void code_file_free(struct code_file *file)
{
	if (file->cfi)
		dwarf_view_close(file->cfi);
	free(file->cfi);
	dwarf_end(file->dwarf);
	elf_file_free(file->debug);
	elf_file_free(file->file);
	vec_free(&file->symbols);
	vec_free(&file->by_address);
	vec_free(&file->parts);
	vec_free(&file->frames);
	free(file->path);
	free(file);
}

void code_files_free(struct code_files *files)
{
	vec_for_each(file, &files->all)
		code_file_free(*file);
	vec_free(&files->all);
	if (files->roots)
		roots_free(files->roots);
	free(TAKE(files->roots));
}

static void read_symbols(Elf *elf, GElf_Word table_type, code_symbol_vec *symbols)
{
	struct elf_table table = elf_table_begin(elf, table_type);

	while (elf_table_next(&table)) {
		const GElf_Sym *symbol = &table.symbol;
		int type = GELF_ST_TYPE(symbol->st_info);

		if (*table.name && symbol->st_shndx != SHN_UNDEF &&
		    (type == STT_FUNC || type == STT_GNU_IFUNC))
			vec_push(symbols, { table.name, symbol->st_value, symbol->st_size,
					    table_type == SHT_DYNSYM, type == STT_GNU_IFUNC });
	}
}

bool code_file_is(const struct code_file *file, const char *path)
{
	struct stat status;

	return guarded_stat(path, &status) == 0 && same_inode(&status, &file->file->status);
}

struct code_file *code_files_add(struct code_files *files, int fd, const char *path,
				 enum code_role role)
{
	__cleanup(elf_file_freep) struct elf_file *elf = elf_file_open(fd);
	struct code_file *file;

	if (!elf || !elf->elf)
		return NULL;
	vec_for_each(known, &files->all)
		if (same_inode(&(*known)->file->status, &elf->status))
			return *known;
	file = NEW(struct code_file);
	*file = (struct code_file){ xstrdup(path), role, TAKE(elf) };
	read_symbols(file->file->elf, SHT_DYNSYM, &file->symbols);
	read_symbols(file->file->elf, SHT_SYMTAB, &file->symbols);
	vec_push(&files->all, file);
	return file;
}

static bool has_symbol_table(const struct elf_file *file)
{
	return file && elf_has_symtab(file->elf);
}

bool code_file_is_stripped(const struct code_file *file)
{
	return !has_symbol_table(file->file) && !has_symbol_table(file->debug);
}

void code_file_read_debug(struct code_files *files, struct code_file *file)
{
	Elf *elf = file->file->elf;

	if (file->debug_read)
		return;
	file->debug_read = true;
	if (!has_symbol_table(file->file) || !elf_section_named(elf, ".debug_info", NULL))
		file->debug =
			debug_file_find(files->roots, &file->file->build_id, elf, file->path) ?:
				debug_file_embedded(elf);
	if (file->debug && !has_symbol_table(file->file))
		read_symbols(file->debug->elf, SHT_SYMTAB, &file->symbols);
}

Dwarf *code_file_dwarf(struct code_file *file, size_t max_bytes)
{
	Elf *elf = file->debug ? file->debug->elf : file->file->elf;
	GElf_Shdr header;

	if (!file->dwarf && elf_section_named(elf, ".debug_info", &header) &&
	    header.sh_size <= max_bytes)
		file->dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
	return file->dwarf;
}

Dwarf_CFI *code_file_cfi(struct code_file *file)
{
	if (!file->cfi) {
		file->cfi = NEW(struct dwarf_view);
		dwarf_view_open_eh_frame(file->cfi, file->file->elf);
	}
	return file->cfi->eh_frame;
}

int code_file_fd(const struct code_file *file)
{
	return file->file->fd;
}

bool code_file_is_64_bit(const struct code_file *file)
{
	return elf_is_64_bit(file->file->elf);
}

bool code_file_links(const struct code_file *file, const char *glob)
{
	struct elf_table table = elf_table_begin(file->file->elf, SHT_DYNSYM);

	while (elf_table_next(&table))
		if (fnmatch(glob, table.name, 0) == 0)
			return true;
	return false;
}
