// SPDX-License-Identifier: GPL-2.0-only
#include <ctype.h>

#include "arch/operands.h"

static bool take_symbol(const char **at, struct operand *operand)
{
	size_t len = 0;

	while (isalnum((u8)(*at)[len]) || (u8)(*at)[len] > 127 ||
	       ((*at)[len] && strchr("_.$", (*at)[len])))
		len++;
	if (!len || len >= sizeof(operand->symbol) || operand->symbol[0])
		return false;
	memcpy(operand->symbol, *at, len);
	*at += len;
	if (!strncasecmp(*at, "@tpoff", strlen("@tpoff"))) {
		operand->symbol_use = SYMBOL_THREAD_LOCAL;
		*at += strlen("@tpoff");
	}
	return true;
}

static bool take_term(const char **at, struct operand *operand)
{
	bool negative = **at == '-';
	char *end;
	u64 number;

	*at += negative || **at == '+';
	if (!isdigit((u8) * *at))
		return !negative && take_symbol(at, operand);
	errno = 0;
	number = strtoull(*at, &end, 0);
	operand->offset = (u64)operand->offset + (negative ? -number : number);
	*at = end;
	return !errno;
}

bool operand_take_sum(const char **at, struct operand *operand)
{
	do {
		if (!take_term(at, operand))
			return false;
	} while (**at == '+' || **at == '-');
	return true;
}
