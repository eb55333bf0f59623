// SPDX-License-Identifier: GPL-2.0-only
/* The kernel's symbols, from /proc/kallsyms. */
#include "stack/kallsyms.h"

#include "base/vec.h"
#include "base/writer.h"

/* The file gives no sizes. An address this far past the symbol before it belongs to none. */
#define SYMBOL_MAX_BYTES (1 << 20)

struct symbol {
	u64 address;
	u32 name; /* in `names`; it rises in the order of the file */
};

struct kallsyms {
	bool loaded;
	VEC(struct symbol) symbols;
	struct writer names;
};

struct kallsyms *kallsyms_new(void)
{
	return NEW(struct kallsyms);
}

void kallsyms_free(struct kallsyms *kallsyms)
{
	if (!kallsyms)
		return;
	vec_free(&kallsyms->symbols);
	writer_free(&kallsyms->names);
	free(kallsyms);
}

/* "ADDRESS TYPE NAME", and a tab and "[MODULE]" after some. */
static void add_line(struct kallsyms *kallsyms, const char *line)
{
	char *rest;
	u64 address = strtoull(line, &rest, 16);

	/* Addresses that kptr_restrict hides are 0; absolute and per-CPU symbols are low offsets. */
	if ((s64)address >= 0 || strnlen(rest, 4) < 4)
		return;
	vec_push(&kallsyms->symbols, { address, kallsyms->names.len });
	writer_bytes(&kallsyms->names, rest + 3, strcspn(rest + 3, "\t\n"));
	writer_char(&kallsyms->names, '\0');
}

/* Of the names for one address the kernel prints the first, so that sorts last. */
static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	return COMPARE(a->address, b->address) ?: COMPARE(b->name, a->name);
}

static void load(struct kallsyms *kallsyms)
{
	__cleanup(fclosep) FILE *file = fopen("/proc/kallsyms", "re");
	__autofree char *line = NULL;
	size_t size = 0;

	kallsyms->loaded = true;
	while (file && getline(&line, &size, file) > 0)
		add_line(kallsyms, line);
	vec_sort(&kallsyms->symbols, compare_symbols);
}

const char *kallsyms_name(struct kallsyms *kallsyms, u64 address, u64 *start)
{
	const struct symbol *symbol;
	size_t low = 0;

	if (unlikely(!kallsyms->loaded))
		load(kallsyms);
	for (size_t high = kallsyms->symbols.len; low < high;) {
		size_t middle = (low + high) / 2;

		if (kallsyms->symbols.at[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	symbol = low ? &kallsyms->symbols.at[low - 1] : NULL;
	if (!symbol || address - symbol->address >= SYMBOL_MAX_BYTES)
		return NULL;
	if (start)
		*start = symbol->address;
	return kallsyms->names.buf + symbol->name;
}
