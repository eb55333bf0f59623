// SPDX-License-Identifier: GPL-2.0-only
#include "event/function_place.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <fnmatch.h>
#include <link.h>

#include "arch/call.h"
#include "base/writer.h"
#include "event/elf_symbol.h"

#define MAX_DECODED_BYTES (16 << 20)
#define MAX_HOSTS 4
#define MAX_DIE_DEPTH 256

/* Sets the place from .eh_frame. Returns where its row starts, which is at an instruction, or 0. */
static u64 read_frame(struct function *function)
{
	Dwarf_CFI *cfi = code_file_cfi(function->file);
	__autofree Dwarf_Frame *row = NULL;
	Dwarf_Addr start = 0;
	Dwarf_Op *cfa;
	size_t nr_ops;

	function->place = FUNCTION_UNDESCRIBED;
	if (dwarf_cfi_addrframe(cfi, function->address, &row) ||
	    dwarf_frame_info(row, &start, NULL, NULL) < 0 || dwarf_frame_cfa(row, &cfa, &nr_ops))
		return 0;
	function->place = FUNCTION_INSIDE;
	if (nr_ops == 1 && cfa->atom == DW_OP_bregx && cfa->number == ARCH_SP &&
	    cfa->number2 == ARCH_CALL_PUSHES_BYTES)
		function->place = FUNCTION_ENTRY;
	return start;
}

/* The kernel would put its breakpoint into the middle of an instruction without a word. */
static int check_boundary(const struct function *function, u64 start, struct error *err)
{
	size_t offset = function->address - start, len = offset + ARCH_INSTRUCTION_MAX_BYTES;
	__autofree u8 *code = NULL;
	int ret;

	if (!offset)
		return 0;
	if (!start || offset > MIN(MAX_DECODED_BYTES, function->file_offset))
		return error_usage(
			err,
			"nothing in %s shows that an instruction starts at %s; if one does, use -e uprobe:",
			function->file->path, function->name);
	code = xcalloc(len, 1);
	if (pread(function->file->file->fd, code, len, function->file_offset - offset) < 0)
		return error_system(err, -errno, "cannot read %s: %m", function->file->path);
	ret = arch_starts_instruction(code, len, offset, err);
	if (ret < 0)
		error_prefix(err, "cannot check that an instruction starts at %s", function->name);
	if (ret == 0)
		return error_usage(err, "no instruction starts at %s; see objdump -d %s",
				   function->name, function->file->path);
	return MIN(ret, 0);
}

static const char *why_no_return_probe(const struct function *function, const char *symbol)
{
	static const char *const readers[] = { "*setjmp*", "*getcontext", "*swapcontext",
					       "*dlopen*", "*dlmopen*",	  "*dlsym*",
					       "*dlvsym*", "_Unwind_*",	  "__cxa_*throw",
					       "*mcount*" };

	for (size_t i = 0; i < ARRAY_SIZE(readers); i++)
		if (fnmatch(readers[i], symbol, 0) == 0)
			return "it uses its own return address";
	if (function->place != FUNCTION_ENTRY)
		return "its return address is not where a call leaves it";
	return elf_why_no_return_probe(function->file->file->elf, function->address);
}

/* What comes before its end may run several times in one call. */
static void pass_go_check(struct function *function)
{
	const struct elf_file *file = function->file->file;
	u8 code[ARCH_GO_CHECK_MAX_BYTES] = {};
	size_t len;

	if (!elf_is_go(file->elf) || pread(file->fd, code, sizeof(code), function->file_offset) < 0)
		return;
	len = arch_go_check_bytes(code);
	function->address += len;
	function->file_offset += len;
}

int function_locate(struct function *function, const struct code_symbol *symbol, struct error *err)
{
	const struct elf_file *file = function->file->file;
	const char *name = symbol ? symbol->name : "";
	u8 code[ARCH_INSTRUCTION_MAX_BYTES] = {};
	u64 row_start;
	int ret;

	if (gelf_getclass(file->elf) != ELFCLASS64)
		return error_usage(err,
				   "%s is a 32-bit file; use -e uprobe:", function->file->path);
	if (!elf_code_offset(file->elf, function->address, &function->file_offset))
		return error_usage(err, "%s is not in the code that %s loads", function->name,
				   function->file->path);
	/* Some symbols, such as the lazy binder and a function's cold part, are not entered by a call. */
	row_start = read_frame(function);
	if (!row_start && symbol && symbol->address == function->address && !strstr(name, ".cold"))
		function->place = FUNCTION_ENTRY;
	ret = check_boundary(function, symbol ? symbol->address : row_start, err);
	if (ret)
		return ret;
	function->no_return_probe = why_no_return_probe(function, name);
	function->may_throw = elf_name_may_throw(name);
	if (symbol && symbol->address == function->address)
		pass_go_check(function);
	/* An IFUNC's symbol has the size of the code that chooses. */
	if (symbol && !symbol->indirect && function->address - symbol->address < symbol->size)
		function->size = symbol->address + symbol->size - function->address;

	/* In a file that is mapped after the probe is set, the kernel would refuse silently. */
	if (pread(file->fd, code, sizeof(code), function->file_offset) > 0 && arch_can_probe(code))
		return 0;
	return error_system(
		err, -EOPNOTSUPP,
		"the kernel cannot probe the instruction at %s; try a later one, as NAME+OFFSET",
		function->name);
}

int function_find_returns(const struct function *function, code_offset_vec *offsets,
			  struct error *err)
{
	size_t len = MIN(function->size, MAX_DECODED_BYTES);
	__autofree u8 *code = xcalloc(len + 1, 1);
	int ret;

	if (pread(function->file->file->fd, code, len, function->file_offset) != (ssize_t)len)
		return error_system(err, -EIO, "cannot read its code");
	ret = arch_find_returns(code, len, offsets, err);
	/* Two probes of one instruction fire in no fixed order. */
	if (ret == 0 && (!offsets->len || !offsets->at[0]))
		return error_system(err, -ENOENT, "it has no return instruction after its entry");
	return ret;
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

struct host_search {
	const char *name;
	const char *hosts[MAX_HOSTS];
	size_t nr_hosts;
};

static bool is_copy_of(Dwarf_Die *die, const char *name)
{
	Dwarf_Attribute attribute;
	const char *linkage =
		dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));

	return streq(dwarf_diename(die) ?: "", name) || streq(linkage ?: "", name);
}

static void add_host(struct host_search *search, const char *host)
{
	for (size_t i = 0; i < search->nr_hosts; i++)
		if (streq(search->hosts[i], host))
			return;
	search->hosts[search->nr_hosts++] = host;
}

static void search_children(struct host_search *search, Dwarf_Die *parent, const char *host,
			    unsigned int depth)
{
	Dwarf_Die die;

	if (depth == MAX_DIE_DEPTH || dwarf_child(parent, &die))
		return;
	do {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_inlined_subroutine && host && is_copy_of(&die, search->name))
			add_host(search, host);
		else
			search_children(search, &die,
					tag == DW_TAG_subprogram ? dwarf_diename(&die) : host,
					depth + 1);
	} while (search->nr_hosts < MAX_HOSTS && !dwarf_siblingof(&die, &die));
}

char *function_find_hosts(Dwarf *dwarf, const char *name, u64 address)
{
	struct host_search search = { name };
	struct writer text = {};
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;

	while (search.nr_hosts < MAX_HOSTS &&
	       !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL))
		if (!address || dwarf_haspc(&die, address) > 0)
			search_children(&search, &die, NULL, 0);
	if (!search.nr_hosts)
		return NULL;
	for (size_t i = 0; i < search.nr_hosts; i++)
		writer_printf(&text, "%s%s", i ? ", " : "", search.hosts[i]);
	writer_string(&text, search.nr_hosts == MAX_HOSTS ? " and maybe more" : "");
	writer_text(&text);
	return text.buf;
}
