// SPDX-License-Identifier: GPL-2.0-only
#include "stack/elf_symbols.h"

#include "stack/elf_file.h"
#include "stack/ranges.h"

#define VERSION_HIDDEN 0x8000

/* A range's value is the address of its name, shifted, and one of these. */
enum rank { RANK_LOCAL, RANK_OLD_VERSION, RANK_WEAK, RANK_GLOBAL };
#define RANK_BITS 2

struct elf_symbols {
	struct ranges ranges;
	size_t name_bytes;
};

struct elf_symbols *elf_symbols_new(void)
{
	return NEW(struct elf_symbols);
}

void elf_symbols_free(struct elf_symbols *symbols)
{
	if (!symbols)
		return;
	ranges_free(&symbols->ranges);
	free(symbols);
}

static const char *name_of(const struct range *range)
{
	return (const char *)(uintptr_t)(range->value >> RANK_BITS);
}

static enum rank rank_of(const struct range *range)
{
	const char *version = strchr(name_of(range), '@');
	enum rank rank = range->value % (1 << RANK_BITS);

	/* .symtab spells an old version NAME@VERSION, and the current one with two signs. */
	return version && version[1] != '@' ? MIN(rank, RANK_OLD_VERSION) : rank;
}

static bool is_function(const GElf_Sym *symbol)
{
	int type = GELF_ST_TYPE(symbol->st_info);

	return (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE) &&
	       symbol->st_size && symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS;
}

static enum rank binding_rank(const GElf_Sym *symbol, GElf_Versym version)
{
	if (GELF_ST_BIND(symbol->st_info) == STB_LOCAL)
		return RANK_LOCAL;
	if (version & VERSION_HIDDEN)
		return RANK_OLD_VERSION;
	return GELF_ST_BIND(symbol->st_info) == STB_WEAK ? RANK_WEAK : RANK_GLOBAL;
}

bool elf_symbols_add(struct elf_symbols *symbols, Elf *elf, GElf_Word type)
{
	size_t before = symbols->ranges.all.len;
	GElf_Shdr header, other;
	Elf_Data *table = elf_getdata(elf_section_of_type(elf, type, &header), NULL);
	Elf_Data *versions = NULL;
	GElf_Sym symbol;

	if (!table)
		return false;
	if (type == SHT_DYNSYM)
		versions = elf_getdata(elf_section_of_type(elf, SHT_GNU_versym, &other), NULL);
	if (gelf_getshdr(elf_getscn(elf, header.sh_link), &other) &&
	    elf_strptr(elf, header.sh_link, 0))
		symbols->name_bytes += other.sh_size;

	for (int i = 0; gelf_getsym(table, i, &symbol); i++) {
		GElf_Versym version = 0;
		const char *name;

		if (!is_function(&symbol))
			continue;
		name = elf_strptr(elf, header.sh_link, symbol.st_name);
		gelf_getversym(versions, i, &version);
		if (name && *name)
			ranges_add(&symbols->ranges, symbol.st_value, symbol.st_size,
				   (uintptr_t)name << RANK_BITS | binding_rank(&symbol, version));
	}
	return symbols->ranges.all.len > before;
}

/* Negative if @a is the better alias: `read` before `__read`, `__libc_read` and `__GI_read`. */
static int compare_aliases(const struct range *a, const struct range *b)
{
	const char *name_a = name_of(a), *name_b = name_of(b);
	enum rank rank_a = rank_of(a), rank_b = rank_of(b);

	return COMPARE(MIN(rank_b, RANK_WEAK), MIN(rank_a, RANK_WEAK))	   ?:
		       COMPARE(strspn(name_a, "_"), strspn(name_b, "_"))   ?:
		       COMPARE(rank_b, rank_a)				   ?:
		       COMPARE(strcspn(name_a, "@"), strcspn(name_b, "@")) ?:
									     strcmp(name_a, name_b);
}

static bool is_better(const struct range *a, const struct range *b)
{
	return (COMPARE(b->start, a->start) ?: compare_aliases(a, b)) < 0;
}

bool elf_symbols_find(struct elf_symbols *symbols, u64 address, struct symbol *symbol)
{
	const struct range *range = ranges_find(&symbols->ranges, address, is_better);

	if (range)
		*symbol = (struct symbol){ name_of(range), range->start };
	return range;
}

static bool is_called(const char *symbol, const char *name, bool demangled)
{
	__autofree char *spelt = demangled ? demangle(symbol) : NULL;
	const char *rest = skip_prefix(spelt ?: symbol, name);

	return rest && (!*rest || *rest == '@');
}

bool elf_symbols_find_name(const struct elf_symbols *symbols, const char *name, u64 *address)
{
	const struct range *best = NULL;

	for (int demangled = 0; !best && demangled <= 1; demangled++)
		vec_for_each(range, &symbols->ranges.all)
			if (is_called(name_of(range), name, demangled) &&
			    (!best || rank_of(range) > rank_of(best)))
				best = range;
	if (best)
		*address = best->start;
	return best;
}

size_t elf_symbols_bytes(const struct elf_symbols *symbols)
{
	return ranges_bytes(&symbols->ranges) + symbols->name_bytes;
}
