/* SPDX-License-Identifier: GPL-2.0-only */
/* As much of a machine instruction as it takes to follow the flow of control. */
#pragma once

#include <kscope/arch.h>

#define ARCH_INSTRUCTION_MAX_BYTES 15

enum instruction_kind {
	INSTRUCTION_PLAIN,
	INSTRUCTION_FILLER, /* a nop */
	INSTRUCTION_SUM,    /* adds two registers into `reg`, as the last step of a switch does */
	INSTRUCTION_CALL,
	INSTRUCTION_JUMP,
	INSTRUCTION_BRANCH, /* a conditional jump */
	INSTRUCTION_INDIRECT_JUMP,
	INSTRUCTION_RETURN,
	INSTRUCTION_TRAP, /* control does not go on after it */
};

static inline bool jump_is_taken(const struct jump_condition *condition, u64 value)
{
	unsigned int index = 0;

	for (int i = 0; i < JUMP_NR_MASKS; i++)
		index |= !!(value & condition->masks[i]) << i;
	return condition->truth >> index & 1;
}

struct instruction {
	enum instruction_kind kind;
	unsigned int len;
	u64 target;   /* of a direct call or jump; else 0 */
	u64 data;     /* the fixed address in its memory operand; else 0 */
	bool indexed; /* a register is added to that */
	bool vector;  /* it is one of AVX's */
	int reg;      /* that a sum writes, or an indirect jump goes to; else -1 */
	struct jump_condition condition; /* of a direct jump */
};

/* False if the @len bytes at @code, which is at @address, start with nothing that compilers emit. */
bool arch_decode(const u8 *code, size_t len, u64 address, struct instruction *instruction);

/* False if a uprobe on that instruction would be refused, or would make it misbehave. */
bool arch_can_probe(const u8 *code, size_t len);

/*
 * The first offset in @code that looks like a call or jump to the @size bytes from @start, or a
 * call through a pointer that lies there; else @len. It may be in the middle of an instruction.
 */
size_t arch_seek_jump(const u8 *code, size_t len, u64 address, u64 start, u64 size);
