// SPDX-License-Identifier: GPL-2.0-only
#include "probe/usdt_arguments.h"

#include <limits.h>

#include "probe/fetch.h"
#include "symbol/debug_file.h"
#include "symbol/elf_table.h"

#define NO_SOURCE_FILE (-1)

struct lookup {
	size_t nr_found;
	GElf_Sym symbol;
};

/* A symbol table lists the static symbols of each source file together, after an STT_FILE. */
static int source_file_at(Elf *elf, u64 address)
{
	struct elf_table table = elf_table_begin(elf, SHT_SYMTAB);
	int source = NO_SOURCE_FILE;

	while (elf_table_next(&table) && GELF_ST_BIND(table.symbol.st_info) == STB_LOCAL) {
		int type = GELF_ST_TYPE(table.symbol.st_info);

		if (type == STT_FILE)
			source = table.index;
		else if (type == STT_FUNC && address - table.symbol.st_value < table.symbol.st_size)
			return source;
	}
	return NO_SOURCE_FILE;
}

/* With a @source, among the static symbols of that file only. */
static struct lookup look_up(Elf *elf, GElf_Word table_type, const char *name, int source)
{
	struct elf_table table = elf_table_begin(elf, table_type);
	struct lookup lookup = {};
	size_t len = strlen(name);
	int current = NO_SOURCE_FILE;

	while (elf_table_next(&table)) {
		if (GELF_ST_TYPE(table.symbol.st_info) == STT_FILE)
			current = table.index;
		else if (GELF_ST_BIND(table.symbol.st_info) != STB_LOCAL)
			current = NO_SOURCE_FILE;
		if (!skip_prefix(table.name, name) || (table.name[len] && table.name[len] != '@') ||
		    table.symbol.st_shndx == SHN_UNDEF || table.symbol.st_shndx == SHN_ABS ||
		    (source != NO_SOURCE_FILE && source != current))
			continue;
		lookup.nr_found +=
			!lookup.nr_found || lookup.symbol.st_value != table.symbol.st_value;
		lookup.symbol = table.symbol;
	}
	return lookup;
}

static Elf *full_symbols(struct usdt_scope *scope)
{
	__autofree char *link = xasprintf("/proc/self/fd/%d", scope->file->fd);
	__cleanup(roots_free) struct roots roots;
	char path[PATH_MAX + 1] = "";
	GElf_Shdr header;

	roots_init(&roots);
	if (elf_section_of_type(scope->file->elf, SHT_SYMTAB, &header))
		return scope->file->elf;
	if (!scope->debug_sought && readlink(link, path, PATH_MAX) > 0)
		scope->debug =
			debug_file_find(&roots, &scope->file->build_id, scope->file->elf, path);
	scope->debug_sought = true;
	return scope->debug ? scope->debug->elf : NULL;
}

/* Returns the problem, or NULL. */
static const char *find_symbol(struct usdt_scope *scope, const char *name, GElf_Sym *symbol)
{
	struct lookup lookup;
	Elf *elf;

	if (!scope->file || skip_prefix(name, ".L"))
		return "it is at a label that the assembler discarded";
	elf = full_symbols(scope);
	lookup = look_up(elf ?: scope->file->elf, elf ? SHT_SYMTAB : SHT_DYNSYM, name,
			 NO_SOURCE_FILE);
	if (!lookup.nr_found)
		return "its symbol was stripped; install the file's debug symbols";
	if (lookup.nr_found > 1)
		lookup = look_up(elf, SHT_SYMTAB, name, source_file_at(elf, scope->address));
	*symbol = lookup.symbol;
	return lookup.nr_found == 1 ? NULL : "several variables have its name";
}

/* On x86-64, a program's own thread-local variables end at the thread pointer. */
static u64 thread_local_bytes(Elf *elf)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_TLS)
			return segment.p_memsz + (-(segment.p_vaddr + segment.p_memsz) &
						  (MAX(segment.p_align, 1) - 1));
	return 0;
}

static const char *add_symbol(struct usdt_scope *scope, struct operand *operand)
{
	GElf_Sym symbol = {};
	const char *problem = find_symbol(scope, operand->symbol, &symbol);
	u64 sum = operand->offset + symbol.st_value;

	if (problem)
		return problem;
	if (operand->symbol_use == SYMBOL_PC_RELATIVE)
		sum += scope->file_offset - scope->address;
	else if (operand->symbol_use == SYMBOL_PAGE_OFFSET)
		sum &= 0xfff;
	else if (operand->symbol_use == SYMBOL_THREAD_LOCAL)
		sum -= thread_local_bytes(scope->file->elf);
	operand->offset = sum;
	return NULL;
}

/* [-]SIZE[f]@OPERAND */
static struct usdt_argument parse_argument(const char *text, struct usdt_scope *scope)
{
	struct usdt_argument argument = {};
	struct operand operand;
	char *rest;
	long size = strtol(text, &rest, 10);

	argument.floating = rest != text && *rest == 'f';
	rest += argument.floating;
	/* The first version of the notes had no sizes. */
	if (*rest != '@') {
		size = -8;
		argument.floating = false;
	} else {
		text = rest + 1;
	}
	if (size < -8 || size > 8 || __builtin_popcountl(labs(size)) != 1 ||
	    (argument.floating && labs(size) < 4))
		argument.problem = "its size is not that of an integer, a float or a double";
	else if (!arch_parse_operand(text, &operand))
		argument.problem = "it is neither in a general register nor at a plain address";
	else if (operand.symbol[0])
		argument.problem = add_symbol(scope, &operand);
	if (argument.problem)
		return argument;
	argument.size = argument.floating ? labs(size) : size;
	argument.operand = fetch_from_operand(&operand);
	return argument;
}

/* On arm64 an operand may hold ", ". */
void usdt_parse_arguments(const char *text, struct usdt_scope *scope, usdt_argument_vec *arguments)
{
	while (*(text += strspn(text, " ")) && arguments->len < USDT_MAX_ARGUMENTS) {
		__autofree char *word = NULL;
		size_t len = strcspn(text, " [");

		if (text[len] == '[')
			len += strcspn(text + len, "]");
		len += strcspn(text + len, " ");
		word = xstrndup(text, len);
		vec_push(arguments, parse_argument(word, scope));
		text += len;
	}
}

void usdt_arguments_free(usdt_argument_vec *arguments)
{
	vec_for_each(argument, arguments)
		free(argument->operand);
	vec_free(arguments);
}
