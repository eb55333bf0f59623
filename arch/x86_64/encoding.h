/* SPDX-License-Identifier: GPL-2.0-only */
/* The parts of an instruction, for the files of this folder. */
#pragma once

#include "arch/instruction.h"

enum { REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8 };

struct encoding {
	/* Padded, so that decoding may run on and check the length once. */
	u8 bytes[3 * ARCH_INSTRUCTION_MAX_BYTES];
	unsigned int len;
	bool short_operand, short_address, locks, has_legacy_segment;
	bool vector;
	u8 rex, map, opcode, modrm, sib; /* map 0 has the opcodes of one byte */
	char form;			 /* what follows the opcode; see instruction.c */
	bool relative, absolute; /* what `displacement` is, if no base register is added to it */
	s32 displacement;
	s32 immediate; /* or a jump's distance; right only if it has 1 or 4 bytes */
};

/* False if the @len bytes at @code start with nothing that compilers emit. */
bool encoding_parse(const u8 *code, size_t len, struct encoding *encoding);

static inline unsigned int encoding_extension(const struct encoding *encoding)
{
	return encoding->modrm >> 3 & 7;
}
