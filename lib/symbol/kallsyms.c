// SPDX-License-Identifier: GPL-2.0-only
/* The kernel's symbols, from /proc/kallsyms. */
#include "symbol/kallsyms.h"

#include "base/string_pool.h"
#include "symbol/elf_table.h"
#include "symbol/kernel_query.h"
#include "symbol/symbol.h"

/* The file gives no sizes. An address this far past the symbol before it belongs to none. */
#define SYMBOL_MAX_BYTES (1 << 20)
/* Absolute and per-CPU symbols are low offsets. A 32-bit kernel starts here at the lowest. */
#define LOWEST_ADDRESS (1 << 30)
#define MAX_NAME_BYTES (256 << 20)
#define REREAD_NS (5 * NSEC_PER_SEC)
/* A file that hides its addresses shows only zeroes. Per-CPU symbols, which come first, do not. */
#define HIDDEN_AFTER_LINES 64

/* Of the kernel itself. There are some 200,000, hence the small form. */
struct core_symbol {
	u64 address;
	u32 name; /* in `core_names`; it rises in the order of the file */
};

struct kallsyms {
	u64 read_ns; /* 0 until the file is first read */
	VEC(struct core_symbol) core;
	struct writer core_names;
	VEC(struct kernel_symbol) loaded; /* what can come and go */
	struct string_pool names;

	struct kernel_query *query;
	bool query_tried;
	bool fixed; /* it is not the running kernel's */
	struct kallsyms_source *source;
};

struct kallsyms *kallsyms_new(void)
{
	struct kallsyms *kallsyms = NEW(struct kallsyms);

	string_pool_init(&kallsyms->names);
	return kallsyms;
}

void kallsyms_free(struct kallsyms *kallsyms)
{
	if (!kallsyms)
		return;
	vec_free(&kallsyms->core);
	writer_free(&kallsyms->core_names);
	vec_free(&kallsyms->loaded);
	string_pool_free(&kallsyms->names);
	kernel_query_free(kallsyms->query);
	free(kallsyms);
}

void kallsyms_set_source(struct kallsyms *kallsyms, struct kallsyms_source *source)
{
	kallsyms->source = source;
}

static void add_core(struct kallsyms *kallsyms, u64 address, const char *name)
{
	vec_push(&kallsyms->core, { address, kallsyms->core_names.len });
	writer_bytes(&kallsyms->core_names, name, strlen(name) + 1);
}

/* "ADDRESS TYPE NAME", and a tab and "[MODULE]" after some. */
bool kallsyms_parse_line(char *line, struct kernel_symbol *symbol)
{
	char *rest;

	symbol->start = strtoull(line, &rest, 16);
	if (strnlen(rest, 4) < 4)
		return false;
	rest += 3;
	rest[strcspn(rest, "\n")] = '\0';
	symbol->name = strsep(&rest, "\t");
	symbol->module = rest;
	return true;
}

/* Returns the address. */
static u64 add_line(struct kallsyms *kallsyms, char *line, bool with_core)
{
	struct kernel_symbol symbol;

	if (!kallsyms_parse_line(line, &symbol) || symbol.start < LOWEST_ADDRESS)
		return symbol.start;
	if (symbol.module)
		vec_push(&kallsyms->loaded,
			 { string_pool_add(&kallsyms->names, symbol.name),
			   string_pool_add(&kallsyms->names, symbol.module), symbol.start });
	else if (with_core)
		add_core(kallsyms, symbol.start, symbol.name);
	return symbol.start;
}

static int compare_loaded(const void *left, const void *right)
{
	const struct kernel_symbol *a = left, *b = right;

	return COMPARE(a->start, b->start) ?: strcmp(b->name, a->name);
}

static void read_lines(struct kallsyms *kallsyms, FILE *file)
{
	bool first = !kallsyms->read_ns;
	__autofree char *line = NULL;
	size_t size = 0, zeroes = 0;

	kallsyms->read_ns = monotonic_ns();
	kallsyms->loaded.len = 0;
	while (file && zeroes < HIDDEN_AFTER_LINES && getline(&line, &size, file) > 0)
		zeroes = add_line(kallsyms, line, first) ? 0 : zeroes + 1;
	vec_sort(&kallsyms->loaded, compare_loaded);
}

/* The kernel's own symbols come sorted. */
static void read_file(struct kallsyms *kallsyms)
{
	__cleanup(fclosep) FILE *file = fopen("/proc/kallsyms", "re");

	read_lines(kallsyms, file);
}

static int compare_core(const void *left, const void *right)
{
	const struct core_symbol *a = left, *b = right;

	return COMPARE(a->address, b->address) ?: COMPARE(a->name, b->name);
}

static struct kallsyms *fix(struct kallsyms *kallsyms)
{
	vec_sort(&kallsyms->core, compare_core);
	kallsyms->read_ns = monotonic_ns();
	kallsyms->fixed = true;
	return kallsyms;
}

struct kallsyms *kallsyms_from_text(FILE *file)
{
	struct kallsyms *kallsyms = kallsyms_new();

	read_lines(kallsyms, file);
	return fix(kallsyms);
}

struct kallsyms *kallsyms_from_elf(Elf *elf)
{
	struct kallsyms *kallsyms = kallsyms_new();

	/* Of the names for one address the first wins, so labels such as _stext go last. */
	for (int labels = 0; labels <= 1; labels++) {
		struct elf_table table = elf_table_begin(elf, SHT_SYMTAB);

		while (elf_table_next(&table) && kallsyms->core_names.len < MAX_NAME_BYTES)
			if (elf_symbol_is_placed(&table.symbol) && !symbol_is_marker(table.name) &&
			    table.symbol.st_value >= LOWEST_ADDRESS &&
			    labels == !table.symbol.st_size)
				add_core(kallsyms, table.symbol.st_value, table.name);
	}
	return fix(kallsyms);
}

/* The last element of @vec whose @member is at most @limit, or NULL. */
#define find_last(vec, member, limit)                                                \
	({                                                                           \
		size_t count_ = vec_count_while(each, vec, each->member <= (limit)); \
                                                                                     \
		count_ ? &(vec)->at[count_ - 1] : NULL;                              \
	})

static bool find_in_file(struct kallsyms *kallsyms, u64 address, struct kernel_symbol *symbol)
{
	const struct kernel_symbol *loaded;
	const struct core_symbol *core;

	if (kallsyms->source)
		return kallsyms->source->find(kallsyms->source, address, symbol);
	if (unlikely(!kallsyms->read_ns))
		read_file(kallsyms);
	core = find_last(&kallsyms->core, address, address);
	loaded = find_last(&kallsyms->loaded, start, address);
	/* Of the names for one address the kernel prints the first. */
	while (core && core > kallsyms->core.at && core[-1].address == core->address)
		core--;

	if (loaded && (!core || loaded->start > core->address))
		*symbol = *loaded;
	else if (core)
		*symbol = (struct kernel_symbol){ kallsyms->core_names.buf + core->name, NULL,
						  core->address };
	return (loaded || core) && address - symbol->start < SYMBOL_MAX_BYTES;
}

const char *kallsyms_name(struct kallsyms *kallsyms, u64 address, u64 *start)
{
	struct kernel_symbol symbol;

	if (!find_in_file(kallsyms, address, &symbol))
		return NULL;
	if (start)
		*start = symbol.start;
	return symbol.name;
}

u64 kallsyms_address(struct kallsyms *kallsyms, const char *name)
{
	if (kallsyms->source)
		return kallsyms->source->address(kallsyms->source, name);
	if (!kallsyms->read_ns)
		read_file(kallsyms);
	vec_for_each(symbol, &kallsyms->core)
		if (streq(kallsyms->core_names.buf + symbol->name, name))
			return symbol->address;
	return 0;
}

bool kallsyms_find_code(struct kallsyms *kallsyms, u64 address, struct kernel_symbol *symbol)
{
	bool found;

	if (kallsyms->source || kallsyms->fixed)
		return find_in_file(kallsyms, address, symbol);
	if (!kallsyms->query_tried)
		kallsyms->query = kernel_query_new();
	kallsyms->query_tried = true;
	if (kallsyms->query) {
		if (!kernel_query_find(kallsyms->query, address, symbol))
			return false;
		symbol->name = string_pool_add(&kallsyms->names, symbol->name);
		symbol->module = string_pool_add(&kallsyms->names, symbol->module);
		return true;
	}

	found = find_in_file(kallsyms, address, symbol);
	if ((found && !symbol->module) || monotonic_ns() - kallsyms->read_ns < REREAD_NS)
		return found;
	read_file(kallsyms);
	return find_in_file(kallsyms, address, symbol);
}

#define HIDDEN "/proc/kallsyms hides its addresses; "

const char *kallsyms_problem(const struct kallsyms *kallsyms)
{
	if (kallsyms->source)
		return kallsyms->source->problem(kallsyms->source);
	if (!kallsyms->read_ns || kallsyms->core.len)
		return NULL;
	if (file_read_number("/proc/sys/kernel", "kptr_restrict") >= 2)
		return geteuid() ? HIDDEN "run as root" : HIDDEN "sysctl kernel.kptr_restrict=1";
	if (geteuid())
		return HIDDEN
			"run as root, or sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1";
	return HIDDEN "give kscope CAP_SYSLOG";
}

size_t kallsyms_bytes(const struct kallsyms *kallsyms)
{
	return kallsyms->core.cap * sizeof(struct core_symbol) + kallsyms->core_names.cap +
	       kallsyms->loaded.cap * sizeof(struct kernel_symbol) + kallsyms->names.bytes;
}
