// SPDX-License-Identifier: GPL-2.0-only
#include "stack/sources.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>

#include "stack/debug_file.h"
#include "stack/ranges.h"
#include "stack/symbol.h"

#define MAX_NESTING 256

struct unit {
	Dwarf_Die die;
	bool indexed;
	struct ranges functions; /* their values are offsets of entries */
};

struct sources {
	Dwarf *dwarf;
	struct elf_file *shared_file;
	Dwarf *shared;
	VEC(struct unit) units;
	struct ranges unit_ranges; /* their values index `units` */
};

DEFINE_CLEANUP(struct sources *, sources_free)

void source_vec_free(source_vec *chain)
{
	vec_for_each(source, chain) {
		free(source->function);
		free(source->file);
	}
	vec_free(chain);
}

static void add_ranges(struct ranges *ranges, Dwarf_Die *die, u64 value)
{
	Dwarf_Addr base, start, end;

	/* A linker moves the code that it discards to address 0 or 1. */
	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		if (start > 1)
			ranges_add(ranges, start, end - start, value);
}

/* libdw would read past the end of a damaged string section. The buffers are libelf's copies. */
static Dwarf *begin_dwarf(Elf *elf)
{
	static const char *const names[] = { ".debug_str", ".debug_line_str" };
	Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);

	for (size_t i = 0; dwarf && i < ARRAY_SIZE(names); i++) {
		GElf_Shdr header;
		Elf_Data *data = elf_getdata(elf_section_named(elf, names[i], &header), NULL);

		if (data && data->d_buf && data->d_size)
			((char *)data->d_buf)[data->d_size - 1] = '\0';
	}
	return dwarf;
}

/* Left to itself libdw would look only under kscope's root, and open whatever it found. */
static bool attach_shared(struct sources *sources, const struct elf_file *file,
			  const struct roots *roots)
{
	const void *bytes = NULL;
	const char *name;
	ssize_t len = dwelf_dwarf_gnu_debugaltlink(sources->dwarf, &name, &bytes);
	struct build_id id;

	if (len <= 0)
		return len == 0;
	build_id_set(&id, bytes, len);
	sources->shared_file = debug_file_find_shared(roots, &id, file, name);
	if (sources->shared_file)
		sources->shared = begin_dwarf(sources->shared_file->elf);
	dwarf_setalt(sources->dwarf, sources->shared);
	return sources->shared;
}

struct sources *sources_new(struct elf_file *file, const struct roots *roots)
{
	__cleanup(sources_freep) struct sources *sources = NEW(struct sources);
	Dwarf_Die die;

	sources->dwarf = begin_dwarf(file->elf);
	if (!sources->dwarf || !attach_shared(sources, file, roots))
		return NULL;
	/* .debug_aranges would say the same, but clang does not write it. */
	for (Dwarf_CU *unit = NULL;
	     !dwarf_get_units(sources->dwarf, unit, &unit, NULL, NULL, &die, NULL);) {
		if (!die.addr)
			continue;
		add_ranges(&sources->unit_ranges, &die, sources->units.len);
		vec_push(&sources->units, { die });
	}
	return sources->unit_ranges.all.len ? TAKE(sources) : NULL;
}

void sources_free(struct sources *sources)
{
	if (!sources)
		return;
	vec_for_each(unit, &sources->units)
		ranges_free(&unit->functions);
	vec_free(&sources->units);
	ranges_free(&sources->unit_ranges);
	dwarf_end(sources->dwarf);
	dwarf_end(sources->shared);
	elf_file_free(sources->shared_file);
	free(sources);
}

#define for_each_child(child, parent) \
	for (int end_ = dwarf_child(parent, child); !end_; end_ = dwarf_siblingof(child, child))

/* Functions lie in namespaces, in classes and, as lambdas, in other functions. */
static void index_functions(struct unit *unit, Dwarf_Die *parent, int nesting)
{
	Dwarf_Die die;

	for_each_child(&die, parent)
	{
		if (dwarf_tag(&die) == DW_TAG_subprogram)
			add_ranges(&unit->functions, &die, dwarf_dieoffset(&die));
		if (nesting < MAX_NESTING)
			index_functions(unit, &die, nesting + 1);
	}
}

static bool find_function(struct sources *sources, struct unit *unit, u64 address, Dwarf_Die *die)
{
	const struct range *range;

	if (!unit->indexed)
		index_functions(unit, &unit->die, 0);
	unit->indexed = true;
	range = ranges_find(&unit->functions, address, range_is_narrower);
	return range && dwarf_offdie(sources->dwarf, range->value, die);
}

/* The next call inside @scope, through any blocks, that was inlined at @address. */
static bool find_inlined(Dwarf_Die *scope, u64 address, Dwarf_Die *call, int nesting)
{
	Dwarf_Die die;

	for_each_child(&die, scope)
	{
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&die, address) > 0) {
			*call = die;
			return true;
		}
		if (tag == DW_TAG_lexical_block && nesting < MAX_NESTING &&
		    find_inlined(&die, address, call, nesting + 1))
			return true;
	}
	return false;
}

static const char *text_attribute(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static bool number_attribute(Dwarf_Die *die, unsigned int name, Dwarf_Word *value)
{
	Dwarf_Attribute attribute;

	return !dwarf_formudata(dwarf_attr(die, name, &attribute), value);
}

static char *function_name(Dwarf_Die *die)
{
	const char *linkage = text_attribute(die, DW_AT_linkage_name) ?:
				      text_attribute(die, DW_AT_MIPS_linkage_name);
	const char *name = text_attribute(die, DW_AT_name);

	/* In C a linkage name is an alias, such as glibc's __GI_ ones. */
	if (linkage && (!name || skip_prefix(linkage, "_Z") || skip_prefix(linkage, "_R")))
		return demangle(linkage);
	return name ? xstrdup(name) : NULL;
}

static void set_place(struct source *source, struct unit *unit, const char *file, int line)
{
	const char *directory = text_attribute(&unit->die, DW_AT_comp_dir);

	if (!file)
		return;
	source->line = line;
	if (file[0] != '/' && directory && directory[0] == '/')
		source->file = xasprintf("%s/%s", directory, file);
	else
		source->file = xstrdup(file);
}

static void set_call_site(struct source *caller, struct unit *unit, Dwarf_Die *call)
{
	Dwarf_Word file, line = 0;
	Dwarf_Files *files;

	number_attribute(call, DW_AT_call_line, &line);
	if (number_attribute(call, DW_AT_call_file, &file) &&
	    !dwarf_getsrcfiles(&unit->die, &files, NULL))
		set_place(caller, unit, dwarf_filesrc(files, file, NULL, NULL), line);
}

void sources_find(struct sources *sources, u64 address, source_vec *chain)
{
	const struct range *range = ranges_find(&sources->unit_ranges, address, range_is_narrower);
	struct unit *unit = range ? &sources->units.at[range->value] : NULL;
	Dwarf_Line *line;
	Dwarf_Die scope;
	bool in_function;
	int number;

	if (!unit)
		return;
	in_function = find_function(sources, unit, address, &scope);
	vec_push(chain, { in_function ? function_name(&scope) : NULL });
	while (in_function && chain->len <= MAX_INLINE_DEPTH &&
	       find_inlined(&scope, address, &scope, 0)) {
		set_call_site(vec_last(chain), unit, &scope);
		vec_push(chain, { function_name(&scope) });
	}
	line = dwarf_getsrc_die(&unit->die, address);
	if (line && !dwarf_lineno(line, &number))
		set_place(vec_last(chain), unit, dwarf_linesrc(line, NULL, NULL), number);
}
