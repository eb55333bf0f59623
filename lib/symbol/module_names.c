// SPDX-License-Identifier: GPL-2.0-only
#include "symbol/module_names.h"

#include <sys/resource.h>

#include "symbol/debug_file.h"
#include "symbol/downloads.h"
#include "symbol/eh_frame_index.h"
#include "symbol/elf_symbols.h"
#include "symbol/elf_table.h"
#include "runtime/jit/jit_map.h"
#include "symbol/modules.h"
#include "symbol/plt.h"
#include "symbol/module.h"

static struct elf_symbols *own_symbols(struct module *module)
{
	struct elf_file *file;

	if (module->symbols)
		return module->symbols;
	file = module_elf(module) ? module->file : NULL;
	module->symbols = elf_symbols_new();
	module->has_all_symbols = elf_symbols_add(module->symbols, file, SHT_SYMTAB);
	elf_symbols_add(module->symbols, file, SHT_DYNSYM);
	return module->symbols;
}

/* These may have to be decompressed or downloaded, so they wait until the file's own lack an address. */
static struct elf_symbols *all_symbols(struct module *module)
{
	struct elf_symbols *symbols = own_symbols(module);

	if (module->stripped_symbols_sought)
		return symbols;
	module->stripped_symbols_sought = true;
	if (module_debug_elf(module) && elf_symbols_add(symbols, module->debug, SHT_SYMTAB))
		module->has_all_symbols = true;
	else if (!module->embedded && (module->embedded = debug_file_embedded(module_elf(module))))
		module->has_all_symbols |= elf_symbols_add(symbols, module->embedded, SHT_SYMTAB);
	return symbols;
}

void module_read_early(struct module *module)
{
	GElf_Shdr header;

	if (module->jit_map)
		jit_map_study_process(module->jit_map);
	if (elf_section_of_type(module_elf(module), SHT_SYMTAB, &header) &&
	    header.sh_size <= SMALL_SYMTAB_BYTES)
		own_symbols(module);
}

static struct sources *sources_of(struct module *module)
{
	const struct roots *roots = &module->owner->roots;

	if (module->sources_sought)
		return module->sources;
	module->sources_sought = true;
	if (module_elf(module))
		module->sources = sources_new(module->file, module->path, roots);
	if (!module->sources && module_debug_elf(module))
		module->sources = sources_new(module->debug, module->path, roots);
	return module->sources;
}

/* Among the stubs, or in the code that they share. No source names that. */
static bool plt_holds(Elf *elf, u64 address)
{
	GElf_Shdr header;

	return elf_section_named(elf, ".plt", &header) && address - header.sh_addr < header.sh_size;
}

/* If the last function with CFI before @address has a symbol, which ended, this is padding or a stub. */
static bool is_between_functions(struct elf_symbols *symbols, Elf *elf, u64 address)
{
	struct eh_frame_index index = eh_frame_index_read(elf);
	const struct eh_frame_index_entry *last = eh_frame_index_find(&index, address);
	struct symbol symbol;

	return last ? elf_symbols_find(symbols, index.base + last->function, &symbol) : index.len;
}

/* For an address that no sized symbol of the file covers. DWARF costs the most to read. */
static bool find_elsewhere(struct module *module, u64 address, struct symbol *symbol)
{
	struct elf_symbols *symbols = all_symbols(module);
	bool found, has_locals = elf_symbols_have_locals(symbols);
	Elf *elf;

	if (elf_symbols_find(symbols, address, symbol))
		return true;
	elf = module_elf(module);
	found = elf_symbols_find_unsized(symbols, elf, address, symbol);
	if ((has_locals && (found || is_between_functions(symbols, elf, address))) ||
	    plt_holds(elf, address))
		return found;
	return (sources_of(module) && sources_find_symbol(module->sources, address, symbol)) ||
	       found;
}

static bool find_function(struct module *module, u64 address, struct symbol *symbol)
{
	return elf_symbols_find(own_symbols(module), address, symbol) ||
	       find_elsewhere(module, address, symbol);
}

static bool name_stub(struct module *module, const struct plt_entry *stub, struct symbol *symbol)
{
	const char *target = elf_symbols_dynamic_name(own_symbols(module), stub->symbol);

	if (*target)
		*symbol = (struct symbol){ target };
	else if (!find_function(module, stub->resolver, symbol))
		return false;
	symbol->start = stub->start;
	symbol->plt = true;
	return true;
}

static bool find_in_file(struct module *module, u64 address, struct symbol *symbol)
{
	struct plt_entry entry;

	if (elf_symbols_find(own_symbols(module), address, symbol))
		return true;
	if (plt_find_unnamed(module_elf(module), address, &entry))
		return name_stub(module, &entry, symbol);
	return find_elsewhere(module, address, symbol);
}

bool module_find_symbol(struct module *module, u64 address, struct symbol *symbol)
{
	if (module->kind != MODULE_JIT)
		return find_in_file(module, address, symbol);
	return jit_map_find(module->jit_map, address, symbol) ||
	       (module->forked_from && module_find_symbol(module->forked_from, address, symbol));
}

static bool find_name(Elf *elf, const char *name, u64 *address)
{
	__autovec elf_match_vec found = {};

	for (int demangled = 0; !found.len && demangled <= 1; demangled++) {
		elf_find_symbols(elf, SHT_SYMTAB, name, demangled, &found);
		elf_find_symbols(elf, SHT_DYNSYM, name, demangled, &found);
		vec_keep_if(match, &found, elf_symbol_is_code(elf, &match->symbol));
	}
	elf_matches_keep_best(&found);
	if (found.len)
		*address = found.at[0].symbol.st_value;
	return found.len;
}

bool module_find_name(struct module *module, const char *name, u64 *address)
{
	if (find_name(module_elf(module), name, address))
		return true;
	all_symbols(module);
	return find_name(module->embedded ? module->embedded->elf : module_debug_elf(module), name,
			 address);
}

u64 module_refresh(struct module *module)
{
	return jit_map_refresh(module->jit_map) +
	       (module->forked_from ? module_refresh(module->forked_from) : 0);
}

static bool descriptors_are_the_limit(void)
{
	struct rlimit limit = {};

	getrlimit(RLIMIT_NOFILE, &limit);
	return limit.rlim_cur / 4 < MAX_OPEN_MODULES;
}

/* Why the file cannot be read, or NULL. */
static const char *file_problem(struct module *module)
{
	if (module->offline_problem)
		return module->offline_problem;
	if (module->open_error == -EMFILE)
		return descriptors_are_the_limit() ?
			       "more files were mapped than kscope may hold open; raise ulimit -n, or narrow the target" :
			       "more files were mapped than kscope holds open; narrow the target";
	if (module->open_error == -EACCES)
		return geteuid() ?
			       "permission denied; run as root" :
			       "permission denied even to root, as FUSE and NFS may do; run as its owner, or install its debug file";
	if (!module->file)
		return "deleted, replaced or out of reach before it could be opened; keep it in place, or install its debug file";
	if (elf_file_changed(module->file))
		return "overwritten during the run; replace it by rename or install(1), not in place";
	return NULL;
}

static const char *stripped_problem(const struct module *module)
{
	const char *urls = getenv("DEBUGINFOD_URLS");

	if (!module->build_id.len)
		return elf_section_named(module->file->elf, ".gnu_debuglink", NULL) ?
			       "stripped; put the debug file of this very build beside it" :
			       "stripped, with no build id to find a debug file by; run a build that is not stripped";
	if (urls && *urls)
		return downloads_trouble(module->owner->roots.downloads) ?:
			       "stripped; install its debug package, which debuginfod did not supply";
	return "stripped; install its debug package, or set DEBUGINFOD_URLS to a server that has it";
}

const char *module_problem(struct module *module, u64 address)
{
	const char *problem;

	if (module->kind == MODULE_JIT)
		return module->forked_from && !jit_map_bytes(module->jit_map) ?
			       module_problem(module->forked_from, address) :
			       jit_map_lack(module->jit_map);
	if (module_stall(module))
		return module_stall(module);
	if (module->awaits_download)
		return "frames were printed while debuginfod was being asked for its debug file; a later run, a report or an export has what that names";
	if (module->kind == MODULE_VDSO)
		return module->offline_problem;
	if (plt_holds(module_elf(module), address))
		return NULL;
	if (module->debug && elf_file_changed(module->debug))
		return "its debug file was overwritten during the run; replace it by rename or install(1), not in place";
	if (module->has_all_symbols && !(module->file && elf_file_changed(module->file)))
		return !module->symbols || elf_symbols_have_locals(module->symbols) ?
			       NULL :
			       "its local symbols were discarded; link and strip it without -x";
	problem = file_problem(module);
	if (problem)
		return problem;
	if (!elf_section_of_type(module->file->elf, SHT_STRTAB, NULL) ||
	    elf_has_symtab(module->file->elf))
		return "no usable symbol table; the file is damaged, packed or not ELF";
	return stripped_problem(module);
}

const char *module_find_sources(struct module *module, u64 address, source_vec *chain)
{
	if (sources_of(module))
		return sources_find(module->sources, address, chain);
	if (module->kind != MODULE_FILE)
		return NULL;
	return file_problem(module) ?:
		       "no source lines; build it with -g, or install its debug package";
}

size_t module_symbol_bytes(const struct module *module)
{
	if (module->jit_map)
		return jit_map_bytes(module->jit_map);
	return module->symbols ? elf_symbols_bytes(module->symbols) : 0;
}
