/* SPDX-License-Identifier: GPL-2.0-only */
/* The bytes of a function, or of a part of one, and where its instructions start. */
#pragma once

#include "arch/instruction.h"
#include "probe/code_file.h"

struct code_piece {
	struct code_file *file;
	struct code_range range;
	bool bounded; /* else nothing describes it, and `range` is merely some of what follows */
	/*
	 * Decoding from its start ends at its end, meets nothing odd, and agrees with all its jumps;
	 * and it reads none of its own bytes. So it holds no data, and `starts` is complete.
	 */
	bool fully_decoded;
	u8 *code;
	bool *starts; /* by offset */
};

/* The piece that holds @address. NULL if the file loads no code there. */
struct code_piece *code_piece_load(struct code_file *file, u64 address);
void code_piece_free(struct code_piece *piece);
DEFINE_CLEANUP(struct code_piece *, code_piece_free)

static inline bool code_piece_holds(const struct code_piece *piece, u64 address)
{
	return address >= piece->range.start && address < piece->range.end;
}

/* Both are false for an address outside it. */
bool code_piece_decode(const struct code_piece *piece, u64 address,
		       struct instruction *instruction);
bool code_piece_can_probe(const struct code_piece *piece, u64 address);

typedef void code_jump_fn(void *arg, const struct code_piece *piece, u64 address,
			  const struct instruction *instruction);

/*
 * Shows @visit each call and jump of the file that leads into @range, or goes through a pointer
 * there. That reads all of the file's code.
 */
void code_piece_find_jumps(struct code_file *file, const struct code_range *range,
			   code_jump_fn *visit, void *arg);
