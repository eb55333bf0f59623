// SPDX-License-Identifier: GPL-2.0-only
#include "probe/usdt_arguments.h"

#include "probe/fetch.h"
#include "symbol/debug_file.h"
#include "symbol/elf_table.h"

/* That of the static function that holds @address, or 0. */
static int source_file_at(Elf *elf, u64 address)
{
	struct elf_table table = elf_table_begin(elf, SHT_SYMTAB);

	while (elf_table_next(&table) && GELF_ST_BIND(table.symbol.st_info) == STB_LOCAL)
		if (GELF_ST_TYPE(table.symbol.st_info) == STT_FUNC &&
		    address - table.symbol.st_value < table.symbol.st_size)
			return table.source_file;
	return 0;
}

static bool have_one_address(const elf_match_vec *matches)
{
	vec_for_each(match, matches)
		if (match->symbol.st_value != matches->at[0].symbol.st_value)
			return false;
	return matches->len;
}

static Elf *full_symbols(struct usdt_scope *scope)
{
	__autofree char *path = elf_file_path(scope->file);
	__cleanup(roots_free) struct roots roots;

	roots_init(&roots);
	if (elf_has_symtab(scope->file->elf))
		return scope->file->elf;
	if (!scope->debug_sought)
		scope->debug =
			debug_file_find(&roots, &scope->file->build_id, scope->file->elf, path);
	scope->debug_sought = true;
	return scope->debug ? scope->debug->elf : NULL;
}

/* Returns the problem, or NULL. */
static const char *find_symbol(struct usdt_scope *scope, const char *name, GElf_Sym *symbol)
{
	__autovec elf_match_vec found = {};
	Elf *elf;

	if (!scope->file || skip_prefix(name, ".L"))
		return "it is at a label that the assembler discarded";
	elf = full_symbols(scope);
	elf_find_symbols(elf ?: scope->file->elf, elf ? SHT_SYMTAB : SHT_DYNSYM, name, false,
			 &found);
	vec_keep_if(match, &found, elf_symbol_is_placed(&match->symbol));
	if (!found.len)
		return "its symbol was stripped; install the file's debug symbols";
	if (!have_one_address(&found)) {
		int source = source_file_at(elf, scope->address);

		vec_keep_if(match, &found, source && match->source_file == source);
	}
	if (!have_one_address(&found))
		return "several variables have its name";
	*symbol = found.at[0].symbol;
	return NULL;
}

/* On x86-64, a program's own thread-local variables end at the thread pointer. */
static u64 thread_local_bytes(Elf *elf)
{
	GElf_Phdr tls = elf_segment_of_type(elf, PT_TLS);

	return tls.p_memsz + (-(tls.p_vaddr + tls.p_memsz) & (MAX(tls.p_align, 1) - 1));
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
