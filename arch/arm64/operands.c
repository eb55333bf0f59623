// SPDX-License-Identifier: GPL-2.0-only
/* From the assembler's operands to those of tracefs. */
#include "arch/arch.h"

char *arch_tracefs_operand(const char *operand)
{
	const char *comma = strchr(operand, ',');
	char *rest;
	long number = strtol(operand, &rest, 0);

	if (rest != operand)
		return *rest ? NULL : xasprintf("\\%ld", number);
	if (operand[0] == 'x' || operand[0] == 'w')
		return xasprintf("%%x%s", operand + 1);
	if (operand[0] != '[')
		return NULL;
	number = comma ? strtol(comma + 1, &rest, 0) : 0;
	if (comma && *rest != ']')
		return NULL;
	return xasprintf("%+ld(%%%.*s)", number, (int)strcspn(operand + 1, ",]"), operand + 1);
}
