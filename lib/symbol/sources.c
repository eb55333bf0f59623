// SPDX-License-Identifier: GPL-2.0-only
#include "symbol/sources.h"

#include <dwarf.h>

#include "symbol/debug_file.h"
#include "symbol/dwarf_split.h"

#define MAX_NESTING 256
#define MAX_REFERENCES 16

struct unit {
	Dwarf_Die die;
	struct split_unit *split; /* if `die` is a skeleton, and the rest was found */
	bool indexed;
	struct ranges functions; /* their values are offsets of entries */
	Dwarf_Files *files;
	Dwarf_Lines *lines;
	size_t nr_lines;
};

struct sources {
	char *file_path;
	struct dwarf_sections sections, shared_sections;
	struct dwarf_view view, shared_view;
	struct elf_file *shared_file;
	struct split_program program;
	const char *problem; /* why none of it can be used */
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

static void add_ranges(const struct unit *unit, Dwarf_Die *die, struct ranges *ranges, u64 value)
{
	Dwarf_Addr base, start, end;

	if (unit->split) {
		split_unit_ranges(unit->split, die, ranges, value);
		return;
	}
	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		dwarf_add_range(ranges, start, end, value);
}

static void open_view(struct dwarf_view *view, struct dwarf_sections *sections, Elf *elf)
{
	for (enum dwarf_section which = DWARF_INFO; which <= DWARF_LINE_STR; which++)
		dwarf_sections_read(sections, elf, which);
	dwarf_view_open(view, sections);
}

/* Takes a file's name from @link, and returns the path that it stands for. */
static char *take_path(const struct sources *sources, struct dwarf_bytes *link)
{
	const char *name = link->len ? (const char *)link->at : "";
	int len = strnlen(name, MIN(link->len, PATH_MAX));

	*link = bytes_from(*link, len + 1);
	return xasprintf("%.*s%.*s", name[0] == '/' ? 0 : directory_len(sources->file_path),
			 sources->file_path, len, name);
}

/* .debug_sup has a version, whether this is the shared file, the name of that, and a checksum. */
#define SUP_NAME_OFFSET 3

static bool has_checksum(struct elf_file *file, void *arg)
{
	__cleanup(dwarf_sections_free) struct dwarf_sections sections = {};
	struct dwarf_bytes own = dwarf_sections_read(&sections, file->elf, DWARF_SUP);
	const struct dwarf_bytes *wanted = arg;

	own = bytes_from(own, SUP_NAME_OFFSET + 1);
	return own.len && own.len == wanted->len && !memcmp(own.at, wanted->at, own.len);
}

/* The file that dwz moved shared entries to. Returns false if there should be one, and is not. */
static bool attach_shared(struct sources *sources, Elf *elf, const struct roots *roots)
{
	struct dwarf_bytes link = dwarf_sections_read(&sources->sections, elf, DWARF_ALTLINK);
	struct dwarf_bytes sup = dwarf_sections_read(&sources->sections, elf, DWARF_SUP);
	__cleanup(string_vec_free) string_vec paths = {};
	struct build_id id;

	if (link.len) {
		vec_push(&paths, take_path(sources, &link));
		build_id_set(&id, link.at, link.len);
		sources->shared_file = debug_file_find_shared(roots, &id, paths.at[0]);
	} else if (sup.len) {
		sup = bytes_from(sup, SUP_NAME_OFFSET);
		vec_push(&paths, take_path(sources, &sup));
		sources->shared_file = debug_file_search(roots, &paths, has_checksum, &sup);
	} else {
		return true;
	}
	if (sources->shared_file)
		open_view(&sources->shared_view, &sources->shared_sections,
			  sources->shared_file->elf);
	dwarf_setalt(sources->view.dwarf, sources->shared_view.dwarf);
	return sources->shared_view.dwarf;
}

struct sources *sources_new(struct elf_file *file, const char *path, const struct roots *roots)
{
	__cleanup(sources_freep) struct sources *sources = NEW(struct sources);
	Dwarf_Die die;

	open_view(&sources->view, &sources->sections, file->elf);
	sources->problem = sources->sections.problem;
	if (sources->problem)
		return TAKE(sources);
	if (!sources->view.dwarf)
		return NULL;
	sources->file_path = elf_file_path(file);
	sources->program =
		(struct split_program){ roots, &sources->sections, { path, sources->file_path } };
	if (!attach_shared(sources, file->elf, roots)) {
		sources->problem =
			"no source lines, since the file that dwz moved part of its DWARF to is missing or of another build; install that too";
		return TAKE(sources);
	}
	/* .debug_aranges would say the same, but clang does not write it. */
	for (Dwarf_CU *unit = NULL;
	     !dwarf_get_units(sources->view.dwarf, unit, &unit, NULL, NULL, &die, NULL);) {
		if (!die.addr)
			continue;
		vec_push(&sources->units, { die });
		add_ranges(vec_last(&sources->units), &die, &sources->unit_ranges,
			   sources->units.len - 1);
	}
	return sources->unit_ranges.all.len ? TAKE(sources) : NULL;
}

void sources_free(struct sources *sources)
{
	if (!sources)
		return;
	vec_for_each(unit, &sources->units) {
		ranges_free(&unit->functions);
		split_unit_free(unit->split);
	}
	vec_free(&sources->units);
	ranges_free(&sources->unit_ranges);
	split_program_free(&sources->program);
	dwarf_view_close(&sources->view);
	dwarf_view_close(&sources->shared_view);
	dwarf_sections_free(&sources->sections);
	dwarf_sections_free(&sources->shared_sections);
	elf_file_free(sources->shared_file);
	free(sources->file_path);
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
			add_ranges(unit, &die, &unit->functions, dwarf_dieoffset(&die));
		if (nesting < MAX_NESTING)
			index_functions(unit, &die, nesting + 1);
	}
}

static bool number_attribute(Dwarf_Die *die, unsigned int name, Dwarf_Word *value)
{
	Dwarf_Attribute attribute;

	return !dwarf_formudata(dwarf_attr(die, name, &attribute), value);
}

/* dwarf_getsrclines() takes a skeleton of DWARF 4 that has children for a split unit, and fails. */
static void read_lines(struct sources *sources, struct unit *unit)
{
	Dwarf_CU *hint = unit->die.cu;
	Dwarf_Word offset;
	Dwarf_Off next;

	if (number_attribute(&unit->die, DW_AT_stmt_list, &offset))
		dwarf_next_lines(sources->view.dwarf, offset, &next, &hint, &unit->files, NULL,
				 &unit->lines, &unit->nr_lines);
}

static Dwarf_Line *find_line(const struct unit *unit, u64 address)
{
	Dwarf_Line *line = NULL;
	bool is_end = true;

	for (size_t low = 0, high = unit->nr_lines; low < high;) {
		size_t middle = (low + high) / 2;
		Dwarf_Addr start = 0;

		dwarf_lineaddr(dwarf_onesrcline(unit->lines, middle), &start);
		if (start <= address) {
			line = dwarf_onesrcline(unit->lines, middle);
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	dwarf_lineendsequence(line, &is_end);
	return is_end ? NULL : line;
}

static struct unit *find_unit(struct sources *sources, u64 address)
{
	const struct range *range = ranges_find(&sources->unit_ranges, address, range_is_narrower);
	struct unit *unit = range ? &sources->units.at[range->value] : NULL;

	if (!unit || unit->indexed)
		return unit;
	if (is_skeleton(&unit->die))
		unit->split = split_unit_find(&sources->program, &unit->die);
	index_functions(unit, unit->split ? &unit->split->die : &unit->die, 0);
	read_lines(sources, unit);
	unit->indexed = true;
	return unit;
}

/* Returns the part of the function that holds @address, or NULL. */
static const struct range *find_function(struct sources *sources, struct unit *unit, u64 address,
					 Dwarf_Die *die)
{
	const struct range *range = ranges_find(&unit->functions, address, range_is_narrower);
	Dwarf *dwarf = unit->split ? unit->split->view.dwarf : sources->view.dwarf;

	return range && dwarf_offdie(dwarf, range->value, die) ? range : NULL;
}

static bool holds(const struct unit *unit, Dwarf_Die *die, u64 address)
{
	__cleanup(ranges_free) struct ranges ranges = {};

	add_ranges(unit, die, &ranges, 0);
	return ranges_find(&ranges, address, range_is_narrower);
}

/* The next call inside @scope, through any blocks, that was inlined at @address. */
static bool find_inlined(const struct unit *unit, Dwarf_Die *scope, u64 address, Dwarf_Die *call,
			 int nesting)
{
	Dwarf_Die die;

	for_each_child(&die, scope)
	{
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_inlined_subroutine && holds(unit, &die, address)) {
			*call = die;
			return true;
		}
		if (tag == DW_TAG_lexical_block && nesting < MAX_NESTING &&
		    find_inlined(unit, &die, address, call, nesting + 1))
			return true;
	}
	return false;
}

/* libdw would seek the target of DWARF 5's reference to a shared file in the same file. */
static bool follow(struct sources *sources, Dwarf_Attribute *reference, Dwarf_Die *target)
{
	struct dwarf_bytes info = sources->sections.of[DWARF_INFO];

	if (!reference || reference->form != DW_FORM_ref_sup4)
		return dwarf_formref_die(reference, target);
	info = bytes_from(info, (uintptr_t)reference->valp - (uintptr_t)info.at);
	return dwarf_offdie(sources->shared_view.dwarf, bytes_take(&info, 4), target);
}

/* Of the entry itself, or of the declaration that it is an instance of. */
static const char *text_attribute(struct sources *sources, Dwarf_Die die, unsigned int name)
{
	Dwarf_Attribute attribute;

	for (int i = 0; i < MAX_REFERENCES && !dwarf_hasattr(&die, name); i++)
		if (!follow(sources,
			    dwarf_attr(&die, DW_AT_abstract_origin, &attribute) ?:
				    dwarf_attr(&die, DW_AT_specification, &attribute),
			    &die))
			return NULL;
	return dwarf_formstring(dwarf_attr(&die, name, &attribute));
}

static const char *spelling(struct sources *sources, const Dwarf_Die *die)
{
	const char *linkage = text_attribute(sources, *die, DW_AT_linkage_name) ?:
				      text_attribute(sources, *die, DW_AT_MIPS_linkage_name);
	const char *name = text_attribute(sources, *die, DW_AT_name);

	/* In C a linkage name is an alias, such as glibc's __GI_ ones. */
	if (linkage && (!name || symbol_is_mangled(linkage)))
		return linkage;
	return name;
}

static char *function_name(struct sources *sources, const Dwarf_Die *die)
{
	const char *name = spelling(sources, die);

	return name ? demangle(name) : NULL;
}

static void set_place(struct source *source, struct unit *unit, const char *file, int line)
{
	Dwarf_Attribute attribute;
	const char *directory =
		dwarf_formstring(dwarf_attr(&unit->die, DW_AT_comp_dir, &attribute));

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

	number_attribute(call, DW_AT_call_line, &line);
	if (number_attribute(call, DW_AT_call_file, &file))
		set_place(caller, unit, dwarf_filesrc(unit->files, file, NULL, NULL), line);
}

const char *sources_find(struct sources *sources, u64 address, source_vec *chain)
{
	struct unit *unit = find_unit(sources, address);
	Dwarf_Line *line;
	Dwarf_Die scope;
	bool in_function;
	int number;

	if (!unit)
		return sources->problem;
	in_function = find_function(sources, unit, address, &scope);
	vec_push(chain, { in_function ? function_name(sources, &scope) : NULL });
	while (in_function && chain->len <= MAX_INLINE_DEPTH &&
	       find_inlined(unit, &scope, address, &scope, 0)) {
		set_call_site(vec_last(chain), unit, &scope);
		vec_push(chain, { function_name(sources, &scope) });
	}
	line = find_line(unit, address);
	if (line && !dwarf_lineno(line, &number))
		set_place(vec_last(chain), unit, dwarf_linesrc(line, NULL, NULL), number);
	if (!unit->split && is_skeleton(&unit->die))
		return "inlined functions are missing, since a .dwo file is absent or of another build; put it where it was compiled, or beside this file, or put a .dwp there";
	return NULL;
}

bool sources_find_symbol(struct sources *sources, u64 address, struct symbol *symbol)
{
	struct unit *unit = find_unit(sources, address);
	Dwarf_Die die;
	const struct range *range = unit ? find_function(sources, unit, address, &die) : NULL;
	const char *name = range ? spelling(sources, &die) : NULL;

	if (name)
		*symbol = (struct symbol){ name, range->start };
	return name;
}
