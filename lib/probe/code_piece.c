// SPDX-License-Identifier: GPL-2.0-only
#include "probe/code_piece.h"

#include "probe/code_range.h"

#define MAX_PIECE_BYTES (16 << 20)
#define UNBOUNDED_BYTES 4096
#define CHUNK_BYTES (256 << 10)

bool code_piece_decode(const struct code_piece *piece, u64 address, struct instruction *instruction)
{
	return code_piece_holds(piece, address) &&
	       arch_decode(piece->code + (address - piece->range.start), piece->range.end - address,
			   address, instruction);
}

bool code_piece_can_probe(const struct code_piece *piece, u64 address)
{
	return code_piece_holds(piece, address) &&
	       arch_can_probe(piece->code + (address - piece->range.start),
			      piece->range.end - address);
}

static bool is_fully_decoded(struct code_piece *piece)
{
	u64 start = piece->range.start;
	__autovec VEC(u64) targets = {};
	struct instruction instruction;
	bool reads_itself = false;

	for (u64 at = start; at < piece->range.end; at += instruction.len) {
		if (!code_piece_decode(piece, at, &instruction))
			return false;
		piece->starts[at - start] = true;
		reads_itself |= instruction.data != start &&
				instruction.data != at + instruction.len &&
				code_piece_holds(piece, instruction.data);
		if (instruction.target && code_piece_holds(piece, instruction.target))
			vec_push(&targets, instruction.target);
	}
	vec_for_each(target, &targets)
		if (!piece->starts[*target - start])
			return false;
	return !reads_itself;
}

struct code_piece *code_piece_load(struct code_file *file, u64 address)
{
	struct code_piece *piece;
	size_t len;

	if (!elf_code_offset(file->file, address, NULL))
		return NULL;
	piece = NEW(struct code_piece);
	piece->file = file;
	piece->bounded = code_range_find(file, address, &piece->range) &&
			 piece->range.end - piece->range.start <= MAX_PIECE_BYTES;
	if (!piece->bounded)
		piece->range = (struct code_range){ address, address + UNBOUNDED_BYTES };
	len = piece->range.end - piece->range.start;
	piece->code = xcalloc(len, 1);
	piece->starts = xcalloc(len, sizeof(*piece->starts));
	piece->range.end = piece->range.start +
			   elf_read_address(file->file, piece->range.start, piece->code, len);
	if (!code_piece_holds(piece, address)) {
		code_piece_free(piece);
		return NULL;
	}
	piece->fully_decoded = piece->bounded && is_fully_decoded(piece);
	return piece;
}

void code_piece_free(struct code_piece *piece)
{
	if (!piece)
		return;
	free(piece->code);
	free(piece->starts);
	free(piece);
}

struct jump_search {
	struct code_file *file;
	const struct code_range *range;
	code_jump_fn *visit;
	void *arg;
};

/* Looks at the piece around a likely jump. Returns where to go on. */
static u64 search_piece(const struct jump_search *search, u64 address)
{
	__cleanup(code_piece_freep) struct code_piece *piece = NULL;
	struct instruction instruction;

	if (code_range_find(search->file, address, &(struct code_range){}))
		piece = code_piece_load(search->file, address);
	if (!piece || !piece->bounded)
		return address + 1;
	for (u64 at = piece->range.start; code_piece_decode(piece, at, &instruction);
	     at += instruction.len) {
		u64 target = instruction.kind == INSTRUCTION_CALL && !instruction.target ?
				     instruction.data :
				     instruction.target;

		if (target >= search->range->start && target < search->range->end)
			search->visit(search->arg, piece, at, &instruction);
	}
	return piece->range.end;
}

static void search_segment(const struct jump_search *search, const GElf_Phdr *segment, u8 *chunk)
{
	u64 at = segment->p_vaddr, end = at + segment->p_filesz;

	while (at < end) {
		size_t len =
			elf_read_address(search->file->file, at, chunk, MIN(CHUNK_BYTES, end - at));
		/* The next chunk starts with whatever the end of this one may have cut. */
		u64 base = at,
		    stop = base + len - (len == CHUNK_BYTES) * ARCH_INSTRUCTION_MAX_BYTES;

		if (!len)
			break;
		while (at < stop) {
			at += arch_seek_jump(chunk + (at - base), len - (at - base), at,
					     search->range->start,
					     search->range->end - search->range->start);
			at = at < stop ? search_piece(search, at) : stop;
		}
	}
}

void code_piece_find_jumps(struct code_file *file, const struct code_range *range,
			   code_jump_fn *visit, void *arg)
{
	struct jump_search search = { file, range, visit, arg };
	__autofree u8 *chunk = xcalloc(CHUNK_BYTES, 1);

	vec_for_each(segment, &file->file->segments)
		if (segment->p_flags & PF_X)
			search_segment(&search, segment, chunk);
}
