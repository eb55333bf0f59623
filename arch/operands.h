/* SPDX-License-Identifier: GPL-2.0-only */
/* The operands of a static probe, which its note gives in the assembler's syntax. */
#pragma once

#include <kscope/base.h>

#define OPERAND_SYMBOL_BYTES 512

enum operand_symbol_use {
	SYMBOL_ABSOLUTE,
	SYMBOL_PC_RELATIVE,  /* the operand is at the symbol, wherever its file is loaded */
	SYMBOL_PAGE_OFFSET,  /* the low 12 bits of symbol + offset; the base holds the page */
	SYMBOL_THREAD_LOCAL, /* its distance from the thread pointer */
};

/* Its value is symbol + offset + base + (index << shift), or what lies at that address. */
struct operand {
	bool in_memory;
	bool thread_local; /* the thread pointer is added too */
	bool high_byte;	   /* as of %ah */
	s64 offset;
	const char *base, *index; /* whole registers, by their names in tracefs; or NULL */
	const char *index_type;	  /* "s32" or "u32" if only that much of it counts */
	unsigned int shift;
	char symbol[OPERAND_SYMBOL_BYTES]; /* or empty */
	enum operand_symbol_use symbol_use;
};

/* False if it is malformed, or in a register that a probe cannot read. */
bool arch_parse_operand(const char *text, struct operand *operand);

/* Where struct pt_regs has the register that tracefs calls @name; -1 if nowhere. */
int arch_register_offset(const char *name);

/* For the above: moves @at past a sum of numbers and at most one symbol, and adds it to @operand. */
bool operand_take_sum(const char **at, struct operand *operand);
