// SPDX-License-Identifier: GPL-2.0-only
/* From the assembler's operands to those of tracefs. */
#include <ctype.h>

#include "arch/arch.h"

/* tracefs knows each register by one name, whatever part of it is meant: ax, r8. */
static char *whole_register(const char *name, size_t len)
{
	static const char *const legacy[] = { "ax", "bx", "cx", "dx", "si", "di", "bp", "sp" };

	if (len >= 2 && name[0] == 'r' && isdigit((u8)name[1]))
		return xasprintf("%%r%lu", strtoul(name + 1, NULL, 10));
	for (size_t i = 0; i < ARRAY_SIZE(legacy); i++)
		if (memmem(name, len, legacy[i], 2) ||
		    (len == 2 && name[0] == legacy[i][0] && name[1] == 'l' && legacy[i][1] == 'x'))
			return xasprintf("%%%s", legacy[i]);
	return NULL;
}

char *arch_tracefs_operand(const char *operand)
{
	__autofree char *base = NULL;
	char *rest;
	long number = strtol(operand + (operand[0] == '$'), &rest, 0);

	if (operand[0] == '%')
		return strchr(operand, ':') ? NULL :
					      whole_register(operand + 1, strlen(operand + 1));
	if (operand[0] == '$')
		return *rest ? NULL : xasprintf("\\%ld", number);
	if (!skip_prefix(rest, "(%") || strchr(rest, ','))
		return NULL;
	base = whole_register(rest + 2, strcspn(rest + 2, ")"));
	return base ? xasprintf("%+ld(%s)", number, base) : NULL;
}
