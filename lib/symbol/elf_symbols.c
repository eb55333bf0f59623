// SPDX-License-Identifier: GPL-2.0-only
#include "symbol/elf_symbols.h"

#include "symbol/eh_frame_index.h"
#include "symbol/elf_strings.h"
#include "symbol/elf_table.h"
#include "symbol/ranges.h"

/* A walk that needs more names than this, as for Arm's markers, reads all of them for a moment. */
#define MAX_SINGLE_NAMES 1024

/* The value of a range. */
union naming {
	struct {
		u32 offset;
		u16 table;
		u8 rank;
	};
	u64 value;
};

struct elf_symbols {
	struct ranges ranges;
	struct ranges unsized; /* each ends with its section, until they are `clipped` */
	VEC(struct elf_strings) tables;
	VEC(u32) dynamic_names; /* for each symbol of .dynsym, its offset in `dynamic_table` */
	size_t dynamic_table;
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
	vec_for_each(strings, &symbols->tables)
		elf_strings_close(strings);
	vec_free(&symbols->tables);
	vec_free(&symbols->dynamic_names);
	free(symbols);
}

static const char *name_in_walk(struct elf_strings *strings, const struct elf_table *table)
{
	if (strings->read.len < MAX_SINGLE_NAMES)
		return elf_strings_get(strings, table->symbol.st_name);
	return elf_strptr(table->elf, table->header.sh_link, table->symbol.st_name) ?: "";
}

static bool add_symbol(struct elf_symbols *symbols, const struct elf_table *table)
{
	struct elf_strings *strings = vec_last(&symbols->tables);
	const GElf_Sym *symbol = &table->symbol;
	union naming naming = { .value = 0 };

	if (!symbol->st_name || symbol->st_name >= strings->header.sh_size ||
	    !elf_symbol_is_code(table->elf, symbol) ||
	    (!symbol->st_size && symbol_is_marker(name_in_walk(strings, table))))
		return false;
	naming.offset = symbol->st_name;
	naming.table = symbols->tables.len - 1;
	naming.rank = elf_table_rank(table);
	ranges_add(symbol->st_size ? &symbols->ranges : &symbols->unsized, symbol->st_value,
		   symbol->st_size ?: elf_symbol_code_after(table->elf, symbol), naming.value);
	/* Linkers add a few of their own, such as _init, even with --discard-all. */
	if (!symbols->has_locals && GELF_ST_BIND(symbol->st_info) == STB_LOCAL &&
	    symbol->st_other == STV_DEFAULT)
		symbols->has_locals = name_in_walk(strings, table)[0] != '_';
	symbols->clipped = false;
	return true;
}

bool elf_symbols_add(struct elf_symbols *symbols, struct elf_file *file, GElf_Word type)
{
	__cleanup(elf_endp) Elf *elf = NULL;
	struct elf_strings strings;
	struct elf_table table;
	bool any = false;

	if (!file || !elf_section_of_type(file->elf, type, NULL))
		return false;
	elf = elf_file_begin_again(file);
	table = elf_table_begin(elf, type);
	table.nameless = true;
	if (!table.data)
		return false;
	elf_strings_open(&strings, file, table.header.sh_link,
			 type == SHT_SYMTAB && table.header.sh_size <= SMALL_SYMTAB_BYTES);
	if (strings.whole && !strings.bytes) {
		elf_strings_close(&strings);
		return false;
	}
	if (type == SHT_DYNSYM)
		symbols->dynamic_table = symbols->tables.len;
	vec_push(&symbols->tables, strings);
	ranges_reserve(&symbols->ranges, table.data->d_size / sizeof(Elf64_Sym));
	while (elf_table_next(&table)) {
		any |= add_symbol(symbols, &table);
		if (type == SHT_DYNSYM)
			vec_push(&symbols->dynamic_names, table.symbol.st_name);
	}
	return any;
}

const char *elf_symbols_dynamic_name(struct elf_symbols *symbols, size_t index)
{
	if (!index || index >= symbols->dynamic_names.len)
		return "";
	return elf_strings_get(&symbols->tables.at[symbols->dynamic_table],
			       symbols->dynamic_names.at[index]);
}

bool elf_symbols_have_locals(const struct elf_symbols *symbols)
{
	return symbols->has_locals;
}

struct alias {
	const char *name;
	enum symbol_rank rank;
};

static struct alias alias_of(struct elf_symbols *symbols, const struct range *range)
{
	union naming naming = { .value = range->value };
	const char *name = elf_strings_get(&symbols->tables.at[naming.table], naming.offset);

	return (struct alias){ name, symbol_rank_with_name(naming.rank, name) };
}

/* Negative if @a is the better alias: `read` before `__read`, `__libc_read` and `__GI_read`. */
static int compare_aliases(struct alias a, struct alias b)
{
	return COMPARE(MIN(b.rank, RANK_WEAK), MIN(a.rank, RANK_WEAK))	   ?:
		       COMPARE(strspn(a.name, "_"), strspn(b.name, "_"))   ?:
		       COMPARE(b.rank, a.rank)				   ?:
		       COMPARE(strcspn(a.name, "@"), strcspn(b.name, "@")) ?:
									     strcmp(a.name, b.name);
}

static bool starts_later(const struct range *a, const struct range *b)
{
	return a->start > b->start;
}

static bool find_in(struct elf_symbols *symbols, struct ranges *ranges, u64 address,
		    struct symbol *symbol)
{
	const struct range *inner;
	struct alias best = {};

	ranges_sort(ranges);
	inner = ranges_find(ranges, address, starts_later);
	if (!inner)
		return false;
	for (size_t i = vec_count_while(range, &ranges->all, range->start < inner->start);
	     i < ranges->all.len && ranges->all.at[i].start == inner->start; i++) {
		struct alias alias;

		if (address >= ranges->all.at[i].end)
			continue;
		alias = alias_of(symbols, &ranges->all.at[i]);
		if (*alias.name && (!best.name || compare_aliases(alias, best) < 0))
			best = alias;
	}
	if (best.name)
		*symbol = (struct symbol){ best.name, inner->start };
	return best.name;
}

bool elf_symbols_find(struct elf_symbols *symbols, u64 address, struct symbol *symbol)
{
	return find_in(symbols, &symbols->ranges, address, symbol);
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
	struct eh_frame_index index = eh_frame_index_read(elf);

	vec_for_each(entry, &index)
		add_bound(stretches, index.base + entry->function);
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
	if (!find_in(symbols, &symbols->unsized, address, symbol))
		return false;
	symbol->unsized = true;
	return true;
}

size_t elf_symbols_bytes(const struct elf_symbols *symbols)
{
	size_t bytes = ranges_bytes(&symbols->ranges) + ranges_bytes(&symbols->unsized) +
		       symbols->dynamic_names.cap * sizeof(u32);

	vec_for_each(strings, &symbols->tables)
		bytes += strings->bytes;
	return bytes;
}
