// SPDX-License-Identifier: GPL-2.0-only
#include "probe/function_place.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <link.h>

#include "arch/call.h"
#include "arch/instruction.h"
#include "probe/code_range.h"
#include "symbol/symbol.h"

#define MAX_DECODED_BYTES (16 << 20)
#define MAX_SKIPPED 4
#define MAX_CALLERS 4
#define MAX_DIE_DEPTH 256

/* The kernel would put its breakpoint into the middle of an instruction, and report no error. */
static int check_boundary(const struct function *function, u64 start, struct error *err)
{
	size_t offset = function->address - start, at = 0, len;
	struct instruction instruction;
	__autofree u8 *code = NULL;

	if (!offset)
		return 0;
	if (!start || offset > MAX_DECODED_BYTES)
		return error_usage(
			err,
			"nothing in %s shows that an instruction starts at %s; if one does, use -e uprobe:",
			function->file->path, function->name);
	code = xcalloc(offset + ARCH_INSTRUCTION_MAX_BYTES, 1);
	len = elf_read_address(function->file->file, start, code,
			       offset + ARCH_INSTRUCTION_MAX_BYTES);
	while (at < offset && arch_decode(code + at, len - at, start + at, &instruction))
		at += instruction.len;
	if (at < offset)
		return error_usage(
			err,
			"cannot check that an instruction starts at %s: what is at %#zx is data, or an unknown instruction",
			function->name, (size_t)(start + at));
	if (at > offset)
		return error_usage(err, "no instruction starts at %s; see objdump -d %s",
				   function->name, function->file->path);
	return 0;
}

static void move_probe(struct function *function, size_t bytes)
{
	function->address += bytes;
	function->file_offset += bytes;
}

/* Go's stack check runs again after the stack has grown, so a probe in it would count twice. */
static void pass_go_check(struct function *function)
{
	u8 code[ARCH_GO_CHECK_MAX_BYTES] = {};

	elf_read_address(function->file->file, function->address, code, sizeof(code));
	move_probe(function, arch_go_check_bytes(code));
	function->head = function->address;
}

/* Returns whether the kernel can probe where it ends up. Such instructions leave the stack alone. */
static bool pass_vector_instructions(struct function *function)
{
	for (int skipped = 0;; skipped++) {
		u8 code[ARCH_INSTRUCTION_MAX_BYTES];
		size_t len = elf_read_address(function->file->file, function->address, code,
					      sizeof(code));
		struct instruction instruction;

		if (arch_can_probe(code, len))
			return true;
		if (!function->is_start || skipped == MAX_SKIPPED ||
		    !arch_decode(code, len, function->address, &instruction) || !instruction.vector)
			return false;
		move_probe(function, instruction.len);
	}
}

static const char *why_untimed(const struct function *function)
{
	if (function->address == elf_header(function->file->file->elf).e_entry)
		return "the entry point has no caller";
	if (function->frame != FRAME_AS_CALLED)
		return "its return address is not where a call leaves it";
	return NULL;
}

int function_locate(struct function *function, const struct code_symbol *symbol, struct error *err)
{
	Elf *elf = function->file->file->elf;
	const char *name = symbol ? symbol->name : "";
	struct code_range range = { symbol ? symbol->address : 0 };
	int ret;

	if (!elf_is_64_bit(elf))
		return error_usage(err,
				   "%s is a 32-bit file; use -e uprobe:", function->file->path);
	if (!elf_code_offset(function->file->file, function->address, &function->file_offset))
		return error_usage(err, "%s is not in the code that %s loads", function->name,
				   function->file->path);
	if (!symbol)
		code_range_find(function->file, function->address, &range);
	ret = check_boundary(function, range.start, err);
	if (ret)
		return ret;

	/* Some symbols, such as the lazy binder and a function's cold part, are not entered by a call. */
	function->frame = code_frame_at(function->file, function->address);
	function->is_start = range.start == function->address && !symbol_part_suffix(name) &&
			     function->frame != FRAME_BUILT;
	/* Go's assembly follows other rules, and C code in its programs has unwind tables. */
	function->goroutine =
		function->frame == FRAME_UNDESCRIBED && elf_is_go(elf) && !strstr(name, ".abi0");
	if (function->is_start)
		function->frame = FRAME_AS_CALLED;
	function->untimed = why_untimed(function);
	function->head = function->address;
	if (function->is_start && function->goroutine)
		pass_go_check(function);

	/* In a file that is mapped after the probe is set, the kernel would refuse silently. */
	if (pass_vector_instructions(function))
		return 0;
	return error_system(
		err, -EOPNOTSUPP,
		"the kernel cannot probe the instruction at %s; try a later one, as NAME+OFFSET",
		function->name);
}

/* Without what libraries add to make another name for one function, as in __open64@GLIBC_2.2. */
static char *stem_of(const char *symbol)
{
	char *stem = symbol_is_mangled(symbol) ? demangle(symbol) :
						 xstrndup(symbol, strcspn(symbol, ".@"));
	size_t len = strlen(stem);

	if (len > 2 && streq(stem + len - 2, "64"))
		stem[len - 2] = '\0';
	return stem;
}

/* As __libc_malloc and the old cfree are, of malloc and free. */
static bool is_synonym(const char *a, const char *b)
{
	const char *longer = strlen(a) > strlen(b) ? a : b, *shorter = longer == a ? b : a;

	if (*longer == '_')
		return strstr(longer, shorter + strspn(shorter, "_"));
	return streq(a, b) || (streq(longer, "cfree") && streq(shorter, "free"));
}

char *function_check_shared(const struct function *function, const struct code_symbol *symbol)
{
	__autofree char *stem = stem_of(symbol->name);

	vec_for_each(other, &function->file->symbols) {
		__autofree char *other_stem = NULL, *name = NULL;

		if (other->address != symbol->address || other->indirect || !other->size)
			continue;
		other_stem = stem_of(other->name);
		if (is_synonym(stem, other_stem))
			continue;
		name = demangle(other->name);
		return xasprintf("%s is the same code as %s, whose calls are counted with it",
				 function->name, name);
	}
	return NULL;
}

u64 function_resolve_indirect(const struct code_file *file, const struct code_symbol *symbol)
{
	__autofree char *name = xstrndup(symbol->name, strcspn(symbol->name, "@"));
	/* Only what kscope has loaded anyway, such as the C library. */
	void *library = dlopen(file->path, RTLD_LAZY | RTLD_NOLOAD);
	void *chosen = library ? dlsym(library, name) : NULL;
	struct link_map *map = NULL;
	Dl_info info;

	if (library)
		dlclose(library);
	if (!chosen || !dladdr1(chosen, &info, (void **)&map, RTLD_DL_LINKMAP) ||
	    !code_file_is(file, info.dli_fname))
		return 0;
	return (uintptr_t)chosen - map->l_addr;
}

struct inline_search {
	const char *name;
	const char *callers[MAX_CALLERS];
	size_t nr_callers;
};

static bool is_copy_of(Dwarf_Die *die, const char *name)
{
	Dwarf_Attribute attribute;
	const char *linkage =
		dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));

	return streq(dwarf_diename(die) ?: "", name) || streq(linkage ?: "", name);
}

static void add_caller(struct inline_search *search, const char *caller)
{
	for (size_t i = 0; i < search->nr_callers; i++)
		if (streq(search->callers[i], caller))
			return;
	search->callers[search->nr_callers++] = caller;
}

static void search_children(struct inline_search *search, Dwarf_Die *parent, const char *caller,
			    unsigned int depth)
{
	Dwarf_Die die;

	if (depth == MAX_DIE_DEPTH || dwarf_child(parent, &die))
		return;
	do {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_inlined_subroutine && caller && is_copy_of(&die, search->name))
			add_caller(search, caller);
		else
			search_children(search, &die,
					tag == DW_TAG_subprogram ? dwarf_diename(&die) : caller,
					depth + 1);
	} while (search->nr_callers < MAX_CALLERS && !dwarf_siblingof(&die, &die));
}

char *function_find_inlining_callers(Dwarf *dwarf, const char *name, u64 address)
{
	struct inline_search search = { name };
	struct writer text = {};
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;

	while (search.nr_callers < MAX_CALLERS &&
	       !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL))
		if (!address || dwarf_haspc(&die, address) > 0)
			search_children(&search, &die, NULL, 0);
	if (!search.nr_callers)
		return NULL;
	for (size_t i = 0; i < search.nr_callers; i++)
		writer_printf(&text, "%s%s", i ? ", " : "", search.callers[i]);
	writer_string(&text, search.nr_callers == MAX_CALLERS ? " and maybe more" : "");
	writer_text(&text);
	return text.buf;
}
