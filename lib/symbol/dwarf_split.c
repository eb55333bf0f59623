// SPDX-License-Identifier: GPL-2.0-only
#include "symbol/dwarf_split.h"

#include <dwarf.h>

#include "symbol/debug_file.h"

struct search {
	struct split_program *program;
	Dwarf_Die *skeleton;
	u64 id;
	struct split_unit *unit;
	struct split_file *file; /* where a match is read to */
};

static void split_file_free(struct split_file *file)
{
	dwarf_sections_free(&file->sections);
	elf_file_free(TAKE(file->file));
}

void split_program_free(struct split_program *program)
{
	split_file_free(&program->package);
}

void split_unit_free(struct split_unit *unit)
{
	if (!unit)
		return;
	dwarf_view_close(&unit->view);
	split_file_free(&unit->own);
	free(unit);
}

DEFINE_CLEANUP(struct split_unit *, split_unit_free)

/* DWARF 5 adopted what had been an extension of GNU's. */
static Dwarf_Attribute *either(Dwarf_Die *die, int name, int gnu_name, Dwarf_Attribute *attribute)
{
	return dwarf_attr(die, name, attribute) ?: dwarf_attr(die, gnu_name, attribute);
}

static const char *dwo_name(Dwarf_Die *unit)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(either(unit, DW_AT_dwo_name, DW_AT_GNU_dwo_name, &attribute));
}

bool is_skeleton(Dwarf_Die *unit)
{
	return dwo_name(unit);
}

/* The bytes of @attribute's value. libdw would want the section that an offset is into. */
static struct dwarf_bytes value_of(struct dwarf_bytes info, const Dwarf_Attribute *attribute)
{
	return attribute ? bytes_from(info, attribute->valp - info.at) : (struct dwarf_bytes){};
}

/* The part of the program's section @which that a skeleton's attribute points to. */
static struct dwarf_bytes skeleton_part(const struct search *search, enum dwarf_section which,
					const Dwarf_Attribute *attribute)
{
	const struct dwarf_sections *sections = search->program->sections;
	struct dwarf_bytes value = value_of(sections->of[DWARF_INFO], attribute);

	return bytes_from(sections->of[which], bytes_take(&value, search->unit->offset_size));
}

static bool find_unit(struct split_unit *unit, u64 wanted)
{
	for (Dwarf_CU *each = NULL;
	     !dwarf_get_units(unit->view.dwarf, each, &each, NULL, NULL, &unit->die, NULL);) {
		u64 id;

		if (!dwarf_cu_info(each, NULL, NULL, NULL, NULL, &id, NULL, NULL) && id == wanted)
			return unit->die.addr;
	}
	return false;
}

static bool open_unit(const struct search *search, struct dwarf_sections sections)
{
	struct split_unit *unit = search->unit;

	if (sections.of[DWARF_CU_INDEX].len && !dwarf_package_select(&sections, search->id))
		return false;
	sections.of[DWARF_ADDR] = unit->context.addresses;
	dwarf_view_open(&unit->view, &sections);
	if (!find_unit(unit, search->id)) {
		dwarf_view_close(&unit->view);
		return false;
	}
	unit->info = sections.of[DWARF_INFO];
	if (unit->context.version_5)
		unit->lists = sections.of[DWARF_RNGLISTS];
	return true;
}

static void read_sections(struct dwarf_sections *sections, Elf *elf)
{
	*sections = (struct dwarf_sections){ .split = true };
	for (enum dwarf_section which = DWARF_INFO; which <= DWARF_RNGLISTS; which++)
		dwarf_sections_read(sections, elf, which);
	dwarf_sections_read(sections, elf, DWARF_CU_INDEX);
}

static bool is_package(struct elf_file *file, void *arg)
{
	struct search *search = arg;
	GElf_Shdr header;

	if (!elf_section_named(file->elf, ".debug_cu_index", &header))
		return false;
	read_sections(&search->file->sections, file->elf);
	return true;
}

static bool has_unit(struct elf_file *file, void *arg)
{
	struct search *search = arg;

	read_sections(&search->file->sections, file->elf);
	if (open_unit(search, search->file->sections))
		return true;
	dwarf_sections_free(&search->file->sections);
	return false;
}

/* A program may have thousands of these files, so none stays open. */
static bool find_file(struct search *search, struct split_file *file, const string_vec *paths,
		      debug_file_test *test)
{
	search->file = file;
	file->file = debug_file_search(search->program->roots, paths, test, search);
	if (!file->file)
		return false;
	elf_cntl(file->file->elf, ELF_C_FDDONE);
	close_fd(&file->file->fd);
	return true;
}

static bool find_in_package(struct search *search)
{
	__cleanup(string_vec_free) string_vec paths = {};
	struct split_program *program = search->program;

	if (!program->package_sought) {
		for (size_t i = 0; i < ARRAY_SIZE(program->paths); i++)
			vec_push(&paths, xasprintf("%s.dwp", program->paths[i]));
		find_file(search, &program->package, &paths, is_package);
	}
	program->package_sought = true;
	return program->package.file && open_unit(search, program->package.sections);
}

/* Where it was compiled, and then beside the program, since a build tree may have been moved. */
static bool find_own_file(struct search *search)
{
	__cleanup(string_vec_free) string_vec paths = {};
	const char *name = dwo_name(search->skeleton), *directory;
	Dwarf_Attribute attribute;

	directory = dwarf_formstring(dwarf_attr(search->skeleton, DW_AT_comp_dir, &attribute));
	vec_push(&paths,
		 name[0] == '/' ? xstrdup(name) : xasprintf("%s/%s", directory ?: ".", name));
	for (size_t i = 0; i < ARRAY_SIZE(search->program->paths); i++) {
		const char *path = search->program->paths[i];
		int len = directory_len(path);

		vec_push(&paths, xasprintf("%.*s%s", len, path, name));
		vec_push(&paths, xasprintf("%.*s%s", len, path, basename(name)));
	}
	return find_file(search, &search->unit->own, &paths, has_unit);
}

struct split_unit *split_unit_find(struct split_program *program, Dwarf_Die *skeleton)
{
	__cleanup(split_unit_freep) struct split_unit *unit = NEW(struct split_unit);
	struct search search = { program, skeleton, .unit = unit };
	Dwarf_Attribute attribute;
	Dwarf_Half version;

	if (dwarf_cu_info(skeleton->cu, &version, NULL, NULL, NULL, &search.id,
			  &unit->context.address_size, &unit->offset_size))
		return NULL;
	dwarf_lowpc(skeleton, &unit->context.base);
	unit->context.version_5 = version >= 5;
	unit->context.addresses =
		skeleton_part(&search, DWARF_ADDR,
			      either(skeleton, DW_AT_addr_base, DW_AT_GNU_addr_base, &attribute));
	unit->lists = skeleton_part(&search, DWARF_RANGES,
				    dwarf_attr(skeleton, DW_AT_GNU_ranges_base, &attribute));
	return find_in_package(&search) || find_own_file(&search) ? TAKE(unit) : NULL;
}

void split_unit_ranges(const struct split_unit *unit, Dwarf_Die *die, struct ranges *ranges,
		       u64 value)
{
	/* The length, the version, two sizes and a count precede the offsets of the lists. */
	size_t header_bytes = unit->offset_size == 4 ? 12 : 20;
	struct dwarf_bytes lists = unit->lists, bytes;
	Dwarf_Attribute attribute;
	Dwarf_Addr start, end;
	u64 offset;

	if (!dwarf_lowpc(die, &start) && !dwarf_highpc(die, &end))
		dwarf_add_range(ranges, start, end, value);
	if (!dwarf_attr(die, DW_AT_ranges, &attribute))
		return;
	bytes = value_of(unit->info, &attribute);
	if (attribute.form == DW_FORM_rnglistx) {
		lists = bytes_from(lists, header_bytes);
		offset = bytes_element(lists, bytes_take_uleb(&bytes), unit->offset_size);
	} else {
		offset = bytes_take(&bytes, unit->offset_size);
	}
	dwarf_list_ranges(bytes_from(lists, offset), &unit->context, ranges, value);
}
