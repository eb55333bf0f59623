// SPDX-License-Identifier: GPL-2.0-only
/* NUMBER, REGISTER, [BASE], [BASE, NUMBER], [BASE, :lo12:SUM] or [BASE, INDEX[, HOW [SHIFT]]]. */
#include "arch/operands.h"

#include <ctype.h>

#define MAX_SHIFT 4

/* By the order of struct pt_regs. */
static const char *const registers[] = {
	"x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",	 "x7",	"x8",  "x9",  "x10",
	"x11", "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",
	"x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp",  "pc",
};

int arch_register_offset(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(registers); i++)
		if (streq(streq(name, "lr") ? "x30" : name, registers[i]))
			return i * sizeof(u64);
	return -1;
}

/* Spaces may follow it. */
static bool take(const char **at, const char *text)
{
	const char *rest = skip_prefix(*at, text);

	if (rest)
		*at = rest + strspn(rest, " ");
	return rest;
}

static const char *take_register(const char **at)
{
	unsigned long number;
	char *end;

	if (take(at, "sp") || take(at, "wsp"))
		return "sp";
	if ((**at != 'x' && **at != 'w') || !isdigit((u8)(*at)[1]))
		return NULL;
	number = strtoul(*at + 1, &end, 10);
	if (number > 30)
		return NULL;
	*at = end;
	return registers[number];
}

static bool take_number(const char **at, struct operand *operand)
{
	take(at, "#");
	return operand_take_sum(at, operand) && !operand->symbol[0];
}

static bool take_extension(const char **at, struct operand *operand)
{
	if (take(at, "sxtw"))
		operand->index_type = "s32";
	else if (take(at, "uxtw"))
		operand->index_type = "u32";
	else if (!take(at, "lsl") && !take(at, "sxtx"))
		return false;
	take(at, "#");
	if (isdigit((u8) * *at))
		operand->shift = *(*at)++ - '0';
	return operand->shift <= MAX_SHIFT;
}

static bool take_displacement(const char **at, struct operand *operand)
{
	operand->index = take_register(at);
	if (operand->index)
		return !take(at, ",") || take_extension(at, operand);
	if (!take(at, "#:lo12:") && !take(at, ":lo12:"))
		return take_number(at, operand);
	if (!operand_take_sum(at, operand) || operand->symbol_use != SYMBOL_ABSOLUTE)
		return false;
	operand->symbol_use = SYMBOL_PAGE_OFFSET;
	return operand->symbol[0];
}

bool arch_parse_operand(const char *text, struct operand *operand)
{
	*operand = (struct operand){};
	if (streq(text, "xzr") || streq(text, "wzr"))
		return true;
	operand->in_memory = take(&text, "[");
	operand->base = take_register(&text);
	if (!operand->in_memory)
		return (operand->base || take_number(&text, operand)) && !*text;
	if (!operand->base || (take(&text, ",") && !take_displacement(&text, operand)))
		return false;
	return streq(text, "]");
}
