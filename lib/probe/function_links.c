// SPDX-License-Identifier: GPL-2.0-only
#include "probe/function_links.h"

#include "probe/code_piece.h"
#include "probe/code_range.h"
#include "probe/function_place.h"

/* Unless kscope has run the same IFUNC itself, any function that its resolver names may be chosen. */
static void add_chosen(struct code_file *file, u64 resolver, code_place_vec *targets)
{
	__cleanup(code_piece_freep) struct code_piece *piece = NULL;
	struct instruction instruction;
	struct code_range range;
	u64 chosen = 0;

	vec_for_each(symbol, &file->symbols)
		if (!chosen && symbol->indirect && symbol->address == resolver)
			chosen = function_resolve_indirect(file, symbol);
	if (chosen) {
		vec_push(targets, { file, chosen });
		return;
	}
	piece = code_piece_load(file, resolver);
	for (u64 at = resolver;
	     piece && piece->fully_decoded && code_piece_decode(piece, at, &instruction);
	     at += instruction.len)
		if (code_range_find(file, instruction.data, &range) &&
		    range.start == instruction.data)
			vec_push(targets, { file, range.start });
}

/* Which definition the dynamic linker picks is not known here. */
static void add_exports(const struct code_files *files, const char *name, code_place_vec *targets)
{
	vec_for_each(file, &files->all) {
		vec_for_each(symbol, &(*file)->symbols) {
			if (!symbol->exported || !streq(symbol->name, name))
				continue;
			if (symbol->indirect)
				add_chosen(*file, symbol->address, targets);
			else
				vec_push(targets, { *file, symbol->address });
		}
	}
}

void function_find_imported(struct code_files *files, struct code_file *file,
			    const struct plt_entry *import, code_place_vec *targets)
{
	size_t before = targets->len;

	if (!import->target) {
		add_chosen(file, import->resolver, targets);
		return;
	}
	add_exports(files, import->target, targets);
	if (targets->len > before)
		return;
	code_files_add_needed(files, file);
	add_exports(files, import->target, targets);
}

static void take_call(void *arg, const struct code_piece *piece, u64 address,
		      const struct instruction *instruction)
{
	code_place_vec *returns = arg;
	u64 after = address + instruction->len;

	if (instruction->kind == INSTRUCTION_CALL && piece->fully_decoded &&
	    code_piece_can_probe(piece, after))
		vec_push(returns, { piece->file, after });
}

static void add_calls(struct code_file *file, u64 address, code_place_vec *returns)
{
	code_piece_find_jumps(file, &(struct code_range){ address, address + 1 }, take_call,
			      returns);
}

void function_find_callers(const struct code_files *files, struct code_place start,
			   code_place_vec *returns)
{
	add_calls(start.file, start.address, returns);
	vec_for_each(symbol, &start.file->symbols) {
		if (!symbol->exported || symbol->address != start.address)
			continue;
		vec_for_each(file, &files->all) {
			__autovec plt_address_vec ways = {};

			plt_find_import((*file)->file->elf, symbol->name, &ways);
			vec_for_each(way, &ways)
				add_calls(*file, *way, returns);
		}
	}
}

static bool name_gives_argument(const char *name)
{
	const char *rest = skip_prefix(name, "memset")	       ?:
				   skip_prefix(name, "memcpy") ?:
								 skip_prefix(name, "memmove");

	return rest && (!*rest || *rest == '@');
}

bool function_gives_argument(const struct code_file *file, const struct plt_entry *import)
{
	if (import->target)
		return name_gives_argument(import->target);
	vec_for_each(symbol, &file->symbols)
		if (symbol->indirect && symbol->address == import->resolver &&
		    name_gives_argument(symbol->name))
			return true;
	return false;
}
