// SPDX-License-Identifier: GPL-2.0-only
#include "symbol/elf_symbols.h"

#include "symbol/dwarf_bytes.h"
#include "symbol/elf_table.h"
#include "symbol/ranges.h"

/* Version 1, then a 4-byte pointer, a 4-byte count, and 4-byte offsets from the section's start. */
#define EH_FRAME_HDR_FORM 0x3b031b01

/* A range's value is the address of its name, shifted, and its rank. */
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

static enum symbol_rank rank_of(const struct range *range)
{
	return range->value % (1 << RANK_BITS);
}

bool elf_symbols_add(struct elf_symbols *symbols, Elf *elf, GElf_Word type)
{
	bool any = false;
	struct elf_table table = elf_table_begin(elf, type);
	GElf_Shdr other;

	if (!table.data)
		return false;
	if (gelf_getshdr(elf_getscn(elf, table.header.sh_link), &other) &&
	    elf_strptr(elf, table.header.sh_link, 0))
		symbols->name_bytes += other.sh_size;

	while (elf_table_next(&table)) {
		const GElf_Sym symbol = table.symbol;
		const char *name = table.name;

		if (!elf_symbol_is_code(elf, &symbol) ||
		    (symbol.st_size ? !*name : symbol_is_marker(name)))
			continue;
		ranges_add(symbol.st_size ? &symbols->ranges : &symbols->unsized, symbol.st_value,
			   symbol.st_size ?: elf_symbol_code_after(elf, &symbol),
			   (uintptr_t)name << RANK_BITS | elf_table_rank(&table));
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
	enum symbol_rank rank_a = rank_of(a), rank_b = rank_of(b);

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

/* From the start of a symbol without a size, to the first thing that is known to follow it. */
struct stretch {
	u64 start, end;
};

typedef VEC(struct stretch) stretch_vec;

/* Of the sorted @stretches, the last that starts below @address; or NULL. */
static struct stretch *last_below(const stretch_vec *stretches, u64 address)
{
	size_t count = vec_count_while(stretch, stretches, stretch->start < address);

	return count ? &stretches->at[count - 1] : NULL;
}

static void add_bound(stretch_vec *stretches, u64 address)
{
	struct stretch *stretch = last_below(stretches, address);

	if (stretch)
		stretch->end = MIN(stretch->end, address);
}

static void add_cfi_starts(Elf *elf, stretch_vec *stretches)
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
		add_bound(stretches, header.sh_addr + (s32)bytes_take(&table, 8));
}

static int compare_stretches(const void *left, const void *right)
{
	return COMPARE(((const struct stretch *)left)->start,
		       ((const struct stretch *)right)->start);
}

/* They are few and the bounds are many, so those are not sorted. */
static void clip_unsized(struct elf_symbols *symbols, Elf *elf)
{
	__autovec stretch_vec stretches = {};
	struct ranges clipped = {};

	vec_for_each(range, &symbols->unsized.all)
		vec_push(&stretches, { range->start, UINT64_MAX });
	vec_sort(&stretches, compare_stretches);
	vec_for_each(range, &symbols->ranges.all) {
		add_bound(&stretches, range->start);
		add_bound(&stretches, range->end);
	}
	vec_for_each(range, &symbols->unsized.all)
		add_bound(&stretches, range->start);
	if (!symbols->has_locals)
		add_cfi_starts(elf, &stretches);
	vec_for_each(range, &symbols->unsized.all)
		ranges_add(&clipped, range->start,
			   MIN(range->end, last_below(&stretches, range->start + 1)->end) -
				   range->start,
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

size_t elf_symbols_bytes(const struct elf_symbols *symbols)
{
	return ranges_bytes(&symbols->ranges) + ranges_bytes(&symbols->unsized) +
	       symbols->name_bytes;
}
