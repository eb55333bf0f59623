// SPDX-License-Identifier: GPL-2.0-only
#include "probe/elf_symbol.h"

#include <inttypes.h>

#include "base/nearest.h"
#include "base/parse.h"
#include "probe/function_place.h"
#include "symbol/elf_table.h"
#include "symbol/symbol.h"

#define VERSION_HIDDEN 0x8000

DEFINE_CLEANUP(Elf *, elf_end)

/* Of the symbols that share a name, the highest is the one that a new program would call. */
enum rank { RANK_IMPORTED, RANK_STATIC, RANK_OLD_VERSION, RANK_EXPORTED };

struct match {
	GElf_Sym elf;
	const char *version; /* "" if it has none */
	enum rank rank;
};

struct search {
	Elf *elf;
	const char *path, *wanted;
	const char *name, *version; /* the parts of `wanted` */
	VEC(struct match) found;
	const char *respelled; /* a symbol that is `name` mangled, or a compiler's copy of it */
};

static Elf_Data *section_data(Elf *elf, Elf64_Word type, GElf_Shdr *header)
{
	return elf_getdata(elf_section_of_type(elf, type, header), NULL);
}

static const char *version_name(Elf *elf, GElf_Versym index)
{
	GElf_Shdr header = {};
	Elf_Data *data = section_data(elf, SHT_GNU_verdef, &header);
	GElf_Verdef definition;
	GElf_Verdaux aux;

	for (size_t at = 0; data && at < data->d_size && gelf_getverdef(data, at, &definition);
	     at += definition.vd_next ?: data->d_size)
		if (definition.vd_ndx == index && index > VER_NDX_GLOBAL &&
		    gelf_getverdaux(data, at + definition.vd_aux, &aux))
			return elf_strptr(elf, header.sh_link, aux.vda_name) ?: "";
	return "";
}

/* .symtab spells the version out in @suffix; .dynsym keeps it in @versym. */
static void add_match(struct search *search, const GElf_Sym *elf, const char *suffix,
		      GElf_Versym versym)
{
	size_t signs = strspn(suffix, "@");
	struct match symbol = {
		.elf = *elf,
		.version = signs ? suffix + signs :
				   version_name(search->elf, versym & ~VERSION_HIDDEN),
		.rank = RANK_EXPORTED,
	};

	if (elf->st_shndx == SHN_UNDEF)
		symbol.rank = RANK_IMPORTED;
	else if (GELF_ST_BIND(elf->st_info) == STB_LOCAL)
		symbol.rank = RANK_STATIC;
	else if (signs == 1 || versym & VERSION_HIDDEN)
		symbol.rank = RANK_OLD_VERSION;
	if (!search->version[0] || streq(search->version, symbol.version))
		vec_push(&search->found, symbol);
}

static void offer(struct search *search, struct nearest *nearest, const char *symbol)
{
	__autofree char *demangled = demangle(symbol);
	const char *rest =
		skip_prefix(symbol, search->name) ?: skip_prefix(demangled, search->name);

	nearest_offer(nearest, symbol);
	if (rest && (!*rest || function_is_clone_suffix(rest)) && !strstr(symbol, ".cold"))
		search->respelled = search->respelled ?: symbol;
}

/* Collects the matches in one table or, with @nearest, offers that every function. */
static void scan_table(struct search *search, Elf64_Word type, struct nearest *nearest)
{
	struct elf_table table = elf_table_begin(search->elf, type);
	GElf_Shdr unused;
	Elf_Data *versions =
		type == SHT_DYNSYM ? section_data(search->elf, SHT_GNU_versym, &unused) : NULL;

	while (elf_table_next(&table)) {
		const char *suffix = skip_prefix(table.name, search->name);
		GElf_Versym versym = 0;

		if (nearest) {
			if (GELF_ST_TYPE(table.symbol.st_info) == STT_FUNC &&
			    table.symbol.st_shndx != SHN_UNDEF)
				offer(search, nearest, table.name);
		} else if (suffix && (!*suffix || *suffix == '@')) {
			gelf_getversym(versions, table.index, &versym);
			add_match(search, &table.symbol, suffix, versym);
		}
	}
}

static void scan_tables(struct search *search, struct nearest *nearest)
{
	scan_table(search, SHT_SYMTAB, nearest);
	scan_table(search, SHT_DYNSYM, nearest);
}

static int unknown_function(struct search *search, struct error *err)
{
	struct nearest nearest = { .word = search->name };
	GElf_Shdr header;

	scan_tables(search, &nearest);
	error_set(err, STATUS_USAGE, "no function %s in %s", search->wanted, search->path);
	if (search->respelled)
		error_append(err, "; did you mean %s?", search->respelled);
	else
		nearest_suggest(&nearest, "", err);
	if (!elf_section_of_type(search->elf, SHT_SYMTAB, &header))
		error_append(
			err,
			"\nThe file is stripped: name a function that it exports, or give 0xADDRESS.");
	return -EINVAL;
}

static int compare_symbols(const void *left, const void *right)
{
	const struct match *a = left, *b = right;

	return COMPARE(b->rank, a->rank) ?: COMPARE(a->elf.st_value, b->elf.st_value);
}

/* Probing one of several equals would leave out the others' calls without a word. */
static int check_unique(const struct search *search, struct error *err)
{
	const struct match *best = search->found.at;
	bool unique = true;

	for (size_t i = 1; i < search->found.len && best[i].rank == best->rank; i++) {
		if (best[i].elf.st_value == best[i - 1].elf.st_value)
			continue;
		if (unique)
			error_set(
				err, STATUS_USAGE,
				"%s has several functions %s; give the address of one: 0x%" PRIx64,
				search->path, search->wanted, best->elf.st_value);
		error_append(err, ", 0x%" PRIx64, best[i].elf.st_value);
		unique = false;
	}
	return unique ? 0 : -EINVAL;
}

static int choose(struct search *search, GElf_Sym *chosen, struct error *err)
{
	const struct match *best;

	scan_tables(search, NULL);
	if (!search->found.len)
		return unknown_function(search, err);
	vec_sort(&search->found, compare_symbols);
	best = search->found.at;
	*chosen = best->elf;

	if (best->rank == RANK_IMPORTED)
		return error_usage(
			err,
			"%s only imports %s; probe the library that defines it (ldd lists them)",
			search->path, search->wanted);
	switch (GELF_ST_TYPE(best->elf.st_info)) {
	case STT_FUNC:
	case STT_NOTYPE:
		return check_unique(search, err);
	case STT_GNU_IFUNC:
		return error_usage(
			err,
			"%s in %s is an IFUNC, which runs once to choose among implementations; probe the one that is chosen, by its name or 0xADDRESS",
			search->wanted, search->path);
	default:
		return error_usage(err, "%s in %s is not a function", search->wanted, search->path);
	}
}

static int find_symbol(Elf *elf, const char *path, const char *wanted, GElf_Sym *symbol,
		       struct error *err)
{
	__autofree char *name = xstrndup(wanted, strcspn(wanted, "@"));
	const char *suffix = wanted + strlen(name);
	struct search search = { elf, path, wanted, name, suffix + strspn(suffix, "@") };
	s64 address = 0;
	int ret;

	if (skip_prefix(wanted, "0x")) {
		ret = parse_integer(wanted, 0, INT64_MAX, &address, err);
		*symbol = (GElf_Sym){ .st_value = address };
		return ret;
	}
	ret = choose(&search, symbol, err);
	vec_free(&search.found);
	return ret;
}

bool elf_code_offset(Elf *elf, u64 address, u64 *offset)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
		    address - segment.p_vaddr < segment.p_filesz) {
			*offset = address - segment.p_vaddr + segment.p_offset;
			return true;
		}
	}
	return false;
}

bool elf_is_go(Elf *elf)
{
	GElf_Shdr section;

	return elf_section_named(elf, ".go.buildinfo", &section);
}

int elf_find_function(int fd, const char *path, const char *name, struct elf_function *function,
		      struct error *err)
{
	__cleanup(elf_endp) Elf *elf = NULL;
	GElf_Sym symbol = {};
	GElf_Ehdr header;
	int ret;

	elf_version(EV_CURRENT);
	elf = elf_begin(fd, ELF_C_READ, NULL);
	if (!gelf_getehdr(elf, &header))
		return error_usage(
			err,
			"%s is not an ELF program or library; for a script, probe its interpreter",
			path);
	ret = find_symbol(elf, path, name, &symbol, err);
	if (ret)
		return ret;
	*function = (struct elf_function){ .address = symbol.st_value, .size = symbol.st_size };
	if (!elf_code_offset(elf, symbol.st_value, &function->file_offset))
		return error_usage(err, "%s is not in the code that %s loads", name, path);
	return 0;
}
