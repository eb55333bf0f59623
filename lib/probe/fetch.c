// SPDX-License-Identifier: GPL-2.0-only
#include "probe/fetch.h"

#include <ctype.h>
#include <inttypes.h>

#include <kscope/probes.h>
#include "arch/call.h"

char *fetch_from_operand(const struct operand *operand)
{
	__cleanup(writer_free) struct writer text = {};

	if (!operand->in_memory && !operand->base)
		return xasprintf("\\%" PRId64, operand->offset);
	if (!operand->in_memory)
		return xasprintf("%s%%%s", operand->high_byte ? "high:" : "", operand->base);
	if (operand->symbol_use == SYMBOL_PC_RELATIVE)
		return xasprintf("@+%" PRId64, operand->offset);
	if (!operand->base && !operand->index && !operand->thread_local)
		return xasprintf("@%#" PRIx64, operand->offset);

	writer_printf(&text, "%s%+" PRId64 "(%s%s", operand->thread_local ? "fs:" : "",
		      operand->offset, operand->base ? "%" : "\\", operand->base ?: "0");
	if (operand->index)
		writer_printf(&text, ",%%%s,%u", operand->index, operand->shift);
	if (operand->index_type)
		writer_printf(&text, ",%s", operand->index_type);
	return xasprintf("%s)", writer_text(&text));
}

bool fetch_suits_tracefs(const char *text)
{
	return !strpbrk(text, ",:");
}

static bool take(const char **at, const char *text)
{
	const char *rest = skip_prefix(*at, text);

	*at = rest ?: *at;
	return rest;
}

static bool take_number(const char **at, __s64 *number)
{
	const char *start = *at;

	*number = strtoull(start, (char **)at, 0);
	return *at != start;
}

static bool take_register(const char **at, __s16 *offset)
{
	__autofree char *name = xstrndup(*at, strcspn(*at, ",:)"));

	*at += strlen(name);
	*offset = name[0] == '%' ? arch_register_offset(name + 1) : -1;
	return *offset >= 0;
}

static bool add_load(struct relay_fetch *fetch, s64 offset)
{
	if (fetch->depth == RELAY_MAX_DEPTH)
		return false;
	fetch->offsets[fetch->depth++] = offset;
	return true;
}

static bool take_index(const char **at, struct relay_fetch *fetch)
{
	__s64 shift;

	if (fetch->depth || !take_register(at, &fetch->index) || !take(at, ",") ||
	    !take_number(at, &shift))
		return false;
	fetch->shift = shift;
	if (take(at, ",s32"))
		fetch->index_kind = RELAY_INDEX_S32;
	else if (take(at, ",u32"))
		fetch->index_kind = RELAY_INDEX_U32;
	return true;
}

static bool take_innermost(const char **at, u64 file_offset, struct relay_fetch *fetch)
{
	__s64 number;

	if (take(at, "\\"))
		return take_number(at, &fetch->constant);
	if (take(at, "@+")) {
		fetch->base = arch_pt_regs_pc;
		return take_number(at, &number) && add_load(fetch, number - file_offset);
	}
	if (take(at, "@"))
		return take_number(at, &number) && add_load(fetch, number);
	if (!take(at, "$stack"))
		return take_register(at, &fetch->base);
	fetch->base = arch_register_offset("sp");
	return !take_number(at, &number) || add_load(fetch, number * sizeof(u64));
}

static bool take_type(const char **at, struct relay_fetch *fetch)
{
	bool is_signed = take(at, "s");
	__s64 bits;

	if ((!is_signed && !take(at, "u")) || !take_number(at, &bits) || bits < 8 || bits > 64)
		return false;
	fetch->value_size = is_signed ? -bits / 8 : bits / 8;
	return true;
}

bool fetch_parse(const char *text, u64 file_offset, struct relay_fetch *fetch)
{
	__s64 offsets[RELAY_MAX_DEPTH];
	size_t nr_open = 0;

	*fetch = (struct relay_fetch){ .base = RELAY_NO_REGISTER, .index = RELAY_NO_REGISTER };
	fetch->thread_local = take(&text, "fs:");
	fetch->high_byte = take(&text, "high:");
	while (*text == '+' || *text == '-')
		if (nr_open == RELAY_MAX_DEPTH || !take_number(&text, &offsets[nr_open++]) ||
		    !take(&text, "("))
			return false;
	if (!take_innermost(&text, file_offset, fetch) ||
	    (nr_open && take(&text, ",") && !take_index(&text, fetch)))
		return false;
	while (nr_open)
		if (!take(&text, ")") || !add_load(fetch, offsets[--nr_open]))
			return false;
	return (!take(&text, ":") || take_type(&text, fetch)) && !*text;
}
