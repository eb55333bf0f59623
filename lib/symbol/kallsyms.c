// SPDX-License-Identifier: GPL-2.0-only
/* The kernel's symbols, from /proc/kallsyms. */
#include "symbol/kallsyms.h"

#include "base/clock.h"
#include "base/vec.h"
#include "symbol/kernel_query.h"
#include "base/string_pool.h"

/* The file gives no sizes. An address this far past the symbol before it belongs to none. */
#define SYMBOL_MAX_BYTES (1 << 20)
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

/* "ADDRESS TYPE NAME", and a tab and "[MODULE]" after some. Returns the address. */
static u64 add_line(struct kallsyms *kallsyms, char *line, bool with_core)
{
	char *rest, *name;
	u64 address = strtoull(line, &rest, 16);

	/* Absolute and per-CPU symbols are low offsets. */
	if ((s64)address >= 0 || strnlen(rest, 4) < 4)
		return address;
	rest += 3;
	rest[strcspn(rest, "\n")] = '\0';
	name = strsep(&rest, "\t");
	if (rest) {
		vec_push(&kallsyms->loaded, { string_pool_add(&kallsyms->names, name),
					      string_pool_add(&kallsyms->names, rest), address });
	} else if (with_core) {
		vec_push(&kallsyms->core, { address, kallsyms->core_names.len });
		writer_bytes(&kallsyms->core_names, name, strlen(name) + 1);
	}
	return address;
}

static int compare_loaded(const void *left, const void *right)
{
	const struct kernel_symbol *a = left, *b = right;

	return COMPARE(a->start, b->start) ?: strcmp(b->name, a->name);
}

/* The kernel's own symbols come sorted. */
static void read_file(struct kallsyms *kallsyms)
{
	__cleanup(fclosep) FILE *file = fopen("/proc/kallsyms", "re");
	bool first = !kallsyms->read_ns;
	__autofree char *line = NULL;
	size_t size = 0, zeroes = 0;

	kallsyms->read_ns = monotonic_ns();
	kallsyms->loaded.len = 0;
	while (file && zeroes < HIDDEN_AFTER_LINES && getline(&line, &size, file) > 0)
		zeroes = add_line(kallsyms, line, first) ? 0 : zeroes + 1;
	vec_sort(&kallsyms->loaded, compare_loaded);
}

/* The last element of @vec whose @member is at most @limit, or NULL. */
#define find_last(vec, member, limit)                             \
	({                                                        \
		size_t low_ = 0;                                  \
                                                                  \
		for (size_t high_ = (vec)->len; low_ < high_;) {  \
			size_t middle_ = (low_ + high_) / 2;      \
                                                                  \
			if ((vec)->at[middle_].member <= (limit)) \
				low_ = middle_ + 1;               \
			else                                      \
				high_ = middle_;                  \
		}                                                 \
		low_ ? &(vec)->at[low_ - 1] : NULL;               \
	})

static bool find_in_file(struct kallsyms *kallsyms, u64 address, struct kernel_symbol *symbol)
{
	const struct kernel_symbol *loaded;
	const struct core_symbol *core;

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

bool kallsyms_hidden(const struct kallsyms *kallsyms)
{
	return kallsyms->read_ns && !kallsyms->core.len;
}

size_t kallsyms_bytes(const struct kallsyms *kallsyms)
{
	return kallsyms->core.cap * sizeof(struct core_symbol) + kallsyms->core_names.cap +
	       kallsyms->loaded.cap * sizeof(struct kernel_symbol) + kallsyms->names.bytes;
}
