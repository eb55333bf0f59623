// SPDX-License-Identifier: GPL-2.0-only
#include "probe/uprobe_symbol.h"

#include <inttypes.h>

#include <kscope/probes.h>
#include "probe/function_search.h"
#include "symbol/elf_table.h"

struct search {
	Elf *elf;
	const char *path, *wanted;
	const char *name, *version; /* the parts of `wanted` */
};

static const GElf_Word table_types[] = { SHT_SYMTAB, SHT_DYNSYM };

static int unknown_function(const struct search *search, struct error *err)
{
	struct nearest nearest = { .word = search->name };
	const char *variant = NULL; /* the name mangled, or a compiler's copy of the function */

	for (size_t i = 0; i < ARRAY_SIZE(table_types) && !variant; i++) {
		struct elf_table table = elf_table_begin(search->elf, table_types[i]);

		while (!variant && elf_table_next(&table)) {
			if (GELF_ST_TYPE(table.symbol.st_info) != STT_FUNC ||
			    table.symbol.st_shndx == SHN_UNDEF)
				continue;
			nearest_offer(&nearest, table.name);
			if (function_name_matches(search->name, table.name))
				variant = table.name;
		}
	}
	error_set(err, STATUS_USAGE, "no function %s in %s", search->wanted, search->path);
	if (variant)
		error_append(err, "; did you mean %s?", variant);
	else
		nearest_suggest(&nearest, "", err);
	if (!elf_has_symtab(search->elf))
		error_append(
			err,
			"\nThe file is stripped: name a function that it exports, or give 0xADDRESS.");
	return -EINVAL;
}

/* Probing one of several would silently miss the calls of the others. */
static int several_functions(const struct search *search, const elf_match_vec *found,
			     struct error *err)
{
	error_set(err, STATUS_USAGE, "%s has several functions %s; give the address of one",
		  search->path, search->wanted);
	vec_for_each(match, found)
		error_append(err, "%s 0x%" PRIx64, match == found->at ? ":" : ",",
			     match->symbol.st_value);
	return -EINVAL;
}

static int choose(const struct search *search, GElf_Sym *chosen, struct error *err)
{
	__autovec elf_match_vec found = {};

	for (size_t i = 0; i < ARRAY_SIZE(table_types); i++)
		elf_find_symbols(search->elf, table_types[i], search->name, false, &found);
	if (search->version[0])
		vec_keep_if(match, &found, streq(match->version, search->version));
	elf_matches_keep_best(&found);
	if (!found.len)
		return unknown_function(search, err);
	*chosen = found.at[0].symbol;

	if (found.at[0].rank == RANK_IMPORTED)
		return error_usage(
			err,
			"%s only imports %s; probe the library that defines it (ldd lists them)",
			search->path, search->wanted);
	switch (GELF_ST_TYPE(chosen->st_info)) {
	case STT_FUNC:
	case STT_NOTYPE:
		return found.len > 1 ? several_functions(search, &found, err) : 0;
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

	if (!skip_prefix(wanted, "0x"))
		return choose(&search, symbol, err);
	ret = parse_integer(wanted, 0, INT64_MAX, &address, err);
	*symbol = (GElf_Sym){ .st_value = address };
	return ret;
}

int elf_find_function(int fd, const char *path, const char *name, struct elf_function *function,
		      struct error *err)
{
	__cleanup(elf_file_freep) struct elf_file *file =
		elf_file_open(fcntl(fd, F_DUPFD_CLOEXEC, 0));
	GElf_Sym symbol = {};
	int ret;

	if (!file)
		return error_system(err, -errno, "cannot read %s: %m", path);
	if (!file->elf)
		return error_usage(
			err,
			"%s is not an ELF program or library; for a script, probe its interpreter",
			path);
	ret = find_symbol(file->elf, path, name, &symbol, err);
	if (ret)
		return ret;
	*function = (struct elf_function){ .address = symbol.st_value, .size = symbol.st_size };
	if (!elf_code_offset(file, symbol.st_value, &function->file_offset))
		return error_usage(err, "%s is not in the code that %s loads", name, path);
	return 0;
}
