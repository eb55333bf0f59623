// SPDX-License-Identifier: GPL-2.0-only
/* AT&T syntax: $SUM, %REGISTER or [%fs:][SUM][([%BASE][,%INDEX[,SCALE]])]. */
#include "arch/operands.h"

#include <ctype.h>

/* By the order of struct pt_regs. tracefs knows each by one name, whatever part of it is meant. */
static const struct {
	const char *name;
	const char *parts[5]; /* of 64, 32, 16 and 8 bits, and the high byte */
} registers[] = {
	{ "r15", { "r15", "r15d", "r15w", "r15b" } },
	{ "r14", { "r14", "r14d", "r14w", "r14b" } },
	{ "r13", { "r13", "r13d", "r13w", "r13b" } },
	{ "r12", { "r12", "r12d", "r12w", "r12b" } },
	{ "bp", { "rbp", "ebp", "bp", "bpl" } },
	{ "bx", { "rbx", "ebx", "bx", "bl", "bh" } },
	{ "r11", { "r11", "r11d", "r11w", "r11b" } },
	{ "r10", { "r10", "r10d", "r10w", "r10b" } },
	{ "r9", { "r9", "r9d", "r9w", "r9b" } },
	{ "r8", { "r8", "r8d", "r8w", "r8b" } },
	{ "ax", { "rax", "eax", "ax", "al", "ah" } },
	{ "cx", { "rcx", "ecx", "cx", "cl", "ch" } },
	{ "dx", { "rdx", "edx", "dx", "dl", "dh" } },
	{ "si", { "rsi", "esi", "si", "sil" } },
	{ "di", { "rdi", "edi", "di", "dil" } },
	{ "orig_ax" },
	{ "ip" },
	{ "cs" },
	{ "flags" },
	{ "sp", { "rsp", "esp", "sp", "spl" } },
};

enum { PART_WHOLE, PART_HIGH_BYTE = 4, NR_PARTS };

int arch_register_offset(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(registers); i++)
		if (streq(name, registers[i].name))
			return i * sizeof(u64);
	return -1;
}

static bool take(const char **at, const char *text)
{
	const char *rest = skip_prefix(*at, text);

	*at = rest ?: *at;
	return rest;
}

/* Returns which part of the register it is, or -1. */
static int take_register(const char **at, const char **name)
{
	size_t len = 0;

	if (!take(at, "%"))
		return -1;
	while (isalnum((u8)(*at)[len]))
		len++;
	for (size_t i = 0; i < ARRAY_SIZE(registers); i++) {
		for (int part = 0; part < NR_PARTS && registers[i].parts[part]; part++) {
			if (skip_prefix(*at, registers[i].parts[part]) != *at + len)
				continue;
			*at += len;
			*name = registers[i].name;
			return part;
		}
	}
	return -1;
}

static bool take_index(const char **at, struct operand *operand)
{
	static const char *const scales[] = { ",1", ",2", ",4", ",8" };

	if (take_register(at, &operand->index) != PART_WHOLE)
		return false;
	for (size_t shift = 0; shift < ARRAY_SIZE(scales); shift++) {
		if (take(at, scales[shift])) {
			operand->shift = shift;
			break;
		}
	}
	return true;
}

static bool parse_memory(const char *at, struct operand *operand)
{
	operand->in_memory = true;
	operand->thread_local = take(&at, "%fs:");
	if (*at != '(' && !operand_take_sum(&at, operand))
		return false;
	if (streq(at, "(%rip)")) {
		if (operand->thread_local || operand->symbol_use != SYMBOL_ABSOLUTE)
			return false;
		operand->symbol_use = SYMBOL_PC_RELATIVE;
		return operand->symbol[0];
	}
	if (!take(&at, "("))
		return !*at;
	if (*at != ',' && take_register(&at, &operand->base) != PART_WHOLE)
		return false;
	if (take(&at, ",") && !take_index(&at, operand))
		return false;
	return streq(at, ")");
}

bool arch_parse_operand(const char *text, struct operand *operand)
{
	int part;

	*operand = (struct operand){};
	if (take(&text, "$"))
		return operand_take_sum(&text, operand) && !*text;
	if (*text != '%' || skip_prefix(text, "%fs:"))
		return parse_memory(text, operand);
	part = take_register(&text, &operand->base);
	operand->high_byte = part == PART_HIGH_BYTE;
	return part >= 0 && !*text;
}
