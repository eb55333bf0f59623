// SPDX-License-Identifier: GPL-2.0-only
#include "symbol/elf_table.h"

#include "symbol/symbol.h"

#define VERSION_HIDDEN 0x8000

struct elf_table elf_table_begin(Elf *elf, GElf_Word type)
{
	struct elf_table table = { elf, .index = -1,
				   .is_arm = elf_header(elf).e_machine == EM_ARM };

	table.data = elf_getdata(elf_section_of_type(elf, type, &table.header), NULL);
	if (type == SHT_DYNSYM)
		table.versions = elf_getdata(elf_section_of_type(elf, SHT_GNU_versym, NULL), NULL);
	return table;
}

bool elf_table_next(struct elf_table *table)
{
	GElf_Sym *symbol = &table->symbol;
	int type;

	if (!table->data || !gelf_getsym(table->data, ++table->index, symbol))
		return false;
	table->name = table->nameless						     ? "" :
		      elf_strptr(table->elf, table->header.sh_link, symbol->st_name) ?:
										       "";
	type = GELF_ST_TYPE(symbol->st_info);
	if (type == STT_FILE)
		table->source_file = table->index;
	else if (GELF_ST_BIND(symbol->st_info) != STB_LOCAL)
		table->source_file = 0;
	/* The low bit only marks Thumb code. */
	if (table->is_arm && (type == STT_FUNC || type == STT_GNU_IFUNC))
		symbol->st_value &= ~UINT64_C(1);
	return true;
}

static GElf_Versym version_index(const struct elf_table *table)
{
	GElf_Versym index = 0;

	gelf_getversym(table->versions, table->index, &index);
	return index;
}

/* .symtab spells an old version NAME@VERSION, and the current one with two signs. */
enum symbol_rank symbol_rank_with_name(enum symbol_rank rank, const char *name)
{
	const char *sign = strchr(name, '@');

	return sign && sign[1] != '@' ? MIN(rank, RANK_OLD_VERSION) : rank;
}

enum symbol_rank elf_table_rank(const struct elf_table *table)
{
	int binding = GELF_ST_BIND(table->symbol.st_info);

	if (table->symbol.st_shndx == SHN_UNDEF)
		return RANK_IMPORTED;
	if (binding == STB_LOCAL)
		return RANK_LOCAL;
	if (version_index(table) & VERSION_HIDDEN)
		return RANK_OLD_VERSION;
	return symbol_rank_with_name(binding == STB_WEAK ? RANK_WEAK : RANK_GLOBAL, table->name);
}

static const char *version_name(const struct elf_table *table)
{
	const char *sign = strchr(table->name, '@');
	GElf_Versym index = version_index(table) & ~VERSION_HIDDEN;
	GElf_Shdr header = {};
	GElf_Verdef definition;
	GElf_Verdaux aux;
	Elf_Data *data;

	if (sign || index <= VER_NDX_GLOBAL)
		return sign ? sign + strspn(sign, "@") : "";
	data = elf_getdata(elf_section_of_type(table->elf, SHT_GNU_verdef, &header), NULL);
	for (size_t at = 0; data && at < data->d_size && gelf_getverdef(data, at, &definition);
	     at += definition.vd_next ?: data->d_size)
		if (definition.vd_ndx == index &&
		    gelf_getverdaux(data, at + definition.vd_aux, &aux))
			return elf_strptr(table->elf, header.sh_link, aux.vda_name) ?: "";
	return "";
}

u64 elf_symbol_code_after(Elf *elf, const GElf_Sym *symbol)
{
	GElf_Shdr header;
	u64 offset;

	if (!gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &header) ||
	    !(header.sh_flags & SHF_EXECINSTR))
		return 0;
	offset = symbol->st_value - header.sh_addr;
	return offset < header.sh_size ? header.sh_size - offset : 0;
}

bool elf_symbol_is_code(Elf *elf, const GElf_Sym *symbol)
{
	int type = GELF_ST_TYPE(symbol->st_info);
	bool typed = type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE;

	if (!elf_symbol_is_placed(symbol) || (!typed && type != STT_OBJECT))
		return false;
	return (typed && symbol->st_size) || elf_symbol_code_after(elf, symbol);
}

void elf_find_symbols(Elf *elf, GElf_Word type, const char *name, bool demangled,
		      elf_match_vec *matches)
{
	struct elf_table table = elf_table_begin(elf, type);

	while (elf_table_next(&table)) {
		__autofree char *readable = demangled ? demangle(table.name) : NULL;
		enum symbol_rank rank;

		if (!symbol_is_named(readable ?: table.name, name))
			continue;
		rank = elf_table_rank(&table);
		vec_push(matches, { table.symbol, rank == RANK_WEAK ? RANK_GLOBAL : rank,
				    version_name(&table), table.source_file });
	}
}

static int compare_matches(const void *left, const void *right)
{
	const struct elf_match *a = left, *b = right;

	return COMPARE(b->rank, a->rank) ?: COMPARE(a->symbol.st_value, b->symbol.st_value);
}

void elf_matches_keep_best(elf_match_vec *matches)
{
	size_t kept = 0;

	vec_sort(matches, compare_matches);
	vec_for_each(match, matches)
		if (!kept || (match->rank == matches->at[0].rank &&
			      match->symbol.st_value != matches->at[kept - 1].symbol.st_value))
			matches->at[kept++] = *match;
	matches->len = kept;
}
