// SPDX-License-Identifier: GPL-2.0-only
#include "symbol/elf_symbols.h"

#include "symbol/dwarf_bytes.h"
#include "symbol/elf_table.h"
#include "symbol/ranges.h"

#define VERSION_HIDDEN 0x8000
/* Version 1, then a 4-byte pointer, a 4-byte count, and 4-byte offsets from the section's start. */
#define EH_FRAME_HDR_FORM 0x3b031b01

/* A range's value is the address of its name, shifted, and one of these. */
enum rank { RANK_LOCAL, RANK_OLD_VERSION, RANK_WEAK, RANK_GLOBAL };
#define RANK_BITS 2

struct elf_symbols {
	struct ranges ranges;
	struct ranges unsized; /* each ends with its section, until they are `clipped` */
	size_t name_bytes;
	bool clipped, has_locals;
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
	ranges_free(&symbols->unsized);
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

static bool is_typed_as_code(const GElf_Sym *symbol)
{
	int type = GELF_ST_TYPE(symbol->st_info);

	return type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE;
}

/* How far the section of code that holds @symbol goes on from there; 0 if it is not in one. */
static u64 code_after(Elf *elf, const GElf_Sym *symbol)
{
	GElf_Shdr header;
	u64 offset;

	if (!gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &header) ||
	    !(header.sh_flags & SHF_EXECINSTR))
		return 0;
	offset = symbol->st_value - header.sh_addr;
	return offset < header.sh_size ? header.sh_size - offset : 0;
}

static bool is_function(Elf *elf, const GElf_Sym *symbol)
{
	if (!elf_symbol_is_placed(symbol))
		return false;
	if (symbol->st_size && is_typed_as_code(symbol))
		return true;
	return (is_typed_as_code(symbol) || GELF_ST_TYPE(symbol->st_info) == STT_OBJECT) &&
	       code_after(elf, symbol);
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
	bool any = false;
	struct elf_table table = elf_table_begin(elf, type);
	GElf_Shdr other;
	Elf_Data *versions = NULL;

	if (!table.data)
		return false;
	if (type == SHT_DYNSYM)
		versions = elf_getdata(elf_section_of_type(elf, SHT_GNU_versym, &other), NULL);
	if (gelf_getshdr(elf_getscn(elf, table.header.sh_link), &other) &&
	    elf_strptr(elf, table.header.sh_link, 0))
		symbols->name_bytes += other.sh_size;

	while (elf_table_next(&table)) {
		const GElf_Sym symbol = table.symbol;
		const char *name = table.name;
		GElf_Versym version = 0;

		if (!is_function(elf, &symbol) || (symbol.st_size ? !*name : is_marker(name)))
			continue;
		gelf_getversym(versions, table.index, &version);
		ranges_add(symbol.st_size ? &symbols->ranges : &symbols->unsized, symbol.st_value,
			   symbol.st_size ?: code_after(elf, &symbol),
			   (uintptr_t)name << RANK_BITS | binding_rank(&symbol, version));
		/* Linkers add a few of their own, such as _init, even with --discard-all. */
		symbols->has_locals |= GELF_ST_BIND(symbol.st_info) == STB_LOCAL &&
				       symbol.st_other == STV_DEFAULT && name[0] != '_';
		symbols->clipped = false;
		any = true;
	}
	return any;
}

bool elf_symbols_have_locals(const struct elf_symbols *symbols)
{
	return symbols->has_locals;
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

static bool find_in(struct ranges *ranges, u64 address, struct symbol *symbol)
{
	const struct range *range = ranges_find(ranges, address, is_better);

	if (range)
		*symbol = (struct symbol){ name_of(range), range->start };
	return range;
}

bool elf_symbols_find(struct elf_symbols *symbols, u64 address, struct symbol *symbol)
{
	return find_in(&symbols->ranges, address, symbol);
}

typedef VEC(u64) address_vec;

static void add_cfi_starts(Elf *elf, address_vec *starts)
{
	GElf_Shdr header;
	const Elf_Data *data = elf_rawdata(elf_section_named(elf, ".eh_frame_hdr", &header), NULL);
	struct dwarf_bytes table = {};

	if (data && data->d_buf)
		table = (struct dwarf_bytes){ data->d_buf, data->d_size };
	if (bytes_take(&table, 4) != EH_FRAME_HDR_FORM)
		return;
	/* Each entry has the offsets of a function and of its CFI. */
	for (table = bytes_from(table, 8); table.len;)
		vec_push(starts, header.sh_addr + (s32)bytes_take(&table, 8));
}

static int compare_addresses(const void *left, const void *right)
{
	return COMPARE(*(const u64 *)left, *(const u64 *)right);
}

static u64 first_above(const address_vec *sorted, u64 address)
{
	size_t low = 0;

	for (size_t high = sorted->len; low < high;) {
		size_t middle = (low + high) / 2;

		if (sorted->at[middle] <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low < sorted->len ? sorted->at[low] : UINT64_MAX;
}

static void clip_unsized(struct elf_symbols *symbols, Elf *elf)
{
	__autovec address_vec bounds = {};
	struct ranges clipped = {};

	vec_for_each(range, &symbols->ranges.all) {
		vec_push(&bounds, range->start);
		vec_push(&bounds, range->end);
	}
	vec_for_each(range, &symbols->unsized.all)
		vec_push(&bounds, range->start);
	if (!symbols->has_locals)
		add_cfi_starts(elf, &bounds);
	vec_sort(&bounds, compare_addresses);
	vec_for_each(range, &symbols->unsized.all)
		ranges_add(&clipped, range->start,
			   MIN(range->end, first_above(&bounds, range->start)) - range->start,
			   range->value);
	ranges_free(&symbols->unsized);
	symbols->unsized = clipped;
	symbols->clipped = true;
}

bool elf_symbols_find_unsized(struct elf_symbols *symbols, Elf *elf, u64 address,
			      struct symbol *symbol)
{
	if (!symbols->clipped && symbols->unsized.all.len)
		clip_unsized(symbols, elf);
	if (!find_in(&symbols->unsized, address, symbol))
		return false;
	symbol->unsized = true;
	return true;
}

static bool is_called(const char *symbol, const char *name, bool demangled)
{
	__autofree char *spelt = demangled ? demangle(symbol) : NULL;
	const char *rest = skip_prefix(spelt ?: symbol, name);

	return rest && (!*rest || *rest == '@');
}

static const struct range *find_called(const struct ranges *ranges, const char *name)
{
	const struct range *best = NULL;

	for (int demangled = 0; !best && demangled <= 1; demangled++)
		vec_for_each(range, &ranges->all)
			if (is_called(name_of(range), name, demangled) &&
			    (!best || rank_of(range) > rank_of(best)))
				best = range;
	return best;
}

bool elf_symbols_find_name(const struct elf_symbols *symbols, const char *name, u64 *address)
{
	const struct range *best =
		find_called(&symbols->ranges, name) ?: find_called(&symbols->unsized, name);

	if (best)
		*address = best->start;
	return best;
}

size_t elf_symbols_bytes(const struct elf_symbols *symbols)
{
	return ranges_bytes(&symbols->ranges) + ranges_bytes(&symbols->unsized) +
	       symbols->name_bytes;
}
