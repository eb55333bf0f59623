// SPDX-License-Identifier: GPL-2.0-only
#include "event/print/vet.h"

#include <ctype.h>

#include "event/print/conversion.h"

#define WORD_CHARS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define MAX_TEXT_BYTES (128 * 1024)
#define MAX_WORD_BYTES 128
#define MAX_ARGUMENTS 128
#define MAX_DEPTH 48
/* In one argument, or in one value of a table. Trees get as deep as that. */
#define MAX_OPERANDS 256
#define MAX_CONVERSION_BYTES 12
#define MAX_WIDTH 256

struct vetter {
	const char *at;
	const declared_fields *fields;
	unsigned int depth, operands;
	const char *last_field; /* where one was last named */
	bool in_table;		/* libtraceevent computes these values as it parses them */
};

/*
 * A letter for each parameter: e an expression, w 0 or 1, s a string, t a table, d and r a __data_loc and a
 * __rel_loc field, a an array. sizeof is left out: libtraceevent 1.7 uses a token of it after
 * freeing that.
 */
static const struct {
	const char *name, *parameters;
} helpers[] = {
	{ "__print_flags", "est" },
	{ "__print_flags_u64", "est" },
	{ "__print_symbolic", "et" },
	{ "__print_symbolic_u64", "et" },
	{ "__print_hex", "ae" },
	{ "__print_hex_str", "ae" },
	{ "__print_array", "aee" },
	{ "__builtin_expect", "ew" },
	{ "__get_str", "d" },
	{ "__get_bitmask", "d" },
	{ "__get_cpumask", "d" },
	{ "__get_dynamic_array", "d" },
	{ "__get_dynamic_array_len", "d" },
	{ "__get_sockaddr", "d" },
	{ "__get_rel_str", "r" },
	{ "__get_rel_sockaddr", "r" },
	{ "__get_rel_bitmask", "r" },
	{ "__get_rel_cpumask", "r" },
	{ "__get_rel_dynamic_array", "r" },
	{ "__get_rel_dynamic_array_len", "r" },
};

static bool take_expression(struct vetter *v);
static bool take_operand(struct vetter *v, bool may_index);

static char peek(struct vetter *v)
{
	v->at += strspn(v->at, " \t");
	return *v->at;
}

static bool take(struct vetter *v, const char *text)
{
	if (!peek(v) || !skip_prefix(v->at, text))
		return false;
	v->at += strlen(text);
	return true;
}

static bool take_word(struct vetter *v, char word[MAX_WORD_BYTES])
{
	size_t len = peek(v) ? strspn(v->at, WORD_CHARS) : 0;

	if (!len || len >= MAX_WORD_BYTES)
		return false;
	*(char *)mempcpy(word, v->at, len) = '\0';
	v->at += len;
	return true;
}

/* Appends what is between the quotes to @text, unless that is NULL. Neighbours are one string. */
static bool take_string(struct vetter *v, struct writer *text)
{
	if (peek(v) != '"')
		return false;
	while (take(v, "\"")) {
		const char *start = v->at;

		for (; *v->at != '"'; v->at++) {
			v->at += *v->at == '\\';
			/* libtraceevent reads 0xff as the end of the text. */
			if (!*v->at || *v->at == '\xff')
				return false;
		}
		if (text)
			writer_bytes(text, start, v->at - start);
		v->at++;
	}
	return true;
}

static const struct declared_field *take_field(struct vetter *v)
{
	char name[MAX_WORD_BYTES];

	v->last_field = v->at;
	return take_word(v, name) ? declared_fields_find(v->fields, name) : NULL;
}

static bool is_plain_word(const char *word)
{
	return !streq(word, "REC") && !streq(word, "sizeof") && !skip_prefix(word, "__get_") &&
	       !skip_prefix(word, "__print_") && !skip_prefix(word, "__builtin_");
}

/* "unsigned long *)", or a lone name or number, which libtraceevent cannot tell from a type. */
static bool take_type(struct vetter *v)
{
	const char *start = v->at;
	char word[MAX_WORD_BYTES];
	unsigned int words = 0;
	bool plain = true;

	for (; take_word(v, word); words++)
		plain &= is_plain_word(word);
	take(v, "*");
	if (plain && words && words <= 4 && take(v, ")"))
		return true;
	v->at = start;
	return false;
}

/* , { VALUE, "NAME" }, ... */
static bool take_table(struct vetter *v)
{
	unsigned int operands = v->operands;
	bool good = true;

	v->in_table = true;
	while (good && take(v, "{")) {
		v->operands = 0;
		good = take_expression(v) && take(v, ",") && take_operand(v, false) && take(v, "}");
		if (!take(v, ","))
			break;
	}
	v->in_table = false;
	v->operands = operands;
	return good;
}

static bool take_array(struct vetter *v)
{
	const struct declared_field *field;
	bool relative;

	if (take(v, "REC->"))
		return take_field(v);
	relative = take(v, "__get_rel_dynamic_array(");
	field = relative || take(v, "__get_dynamic_array(") ? take_field(v) : NULL;
	return field && field->shape == (relative ? SHAPE_REL_LOC : SHAPE_DATA_LOC) && take(v, ")");
}

static bool take_parameter(struct vetter *v, char kind)
{
	const struct declared_field *field;

	switch (kind) {
	case 'e':
		return take_expression(v);
	case 'w':
		return take(v, "0") || take(v, "1");
	case 's':
		return take_string(v, NULL);
	case 't':
		return take_table(v);
	case 'a':
		return take_array(v);
	default:
		field = take_field(v);
		return field && field->shape == (kind == 'd' ? SHAPE_DATA_LOC : SHAPE_REL_LOC);
	}
}

static bool take_call(struct vetter *v, const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(helpers) && !v->in_table; i++) {
		if (!streq(name, helpers[i].name))
			continue;
		for (const char *kind = helpers[i].parameters; *kind; kind++)
			if (!take_parameter(v, *kind) || !take(v, kind[1] ? "," : ")"))
				return false;
		return true;
	}
	return false;
}

/* Only a number or a field: libtraceevent follows a null pointer in x[y[0]], for one. */
static bool take_index(struct vetter *v, bool allowed)
{
	char word[MAX_WORD_BYTES];

	if (!take(v, "["))
		return true;
	if (!allowed || v->in_table || !take_word(v, word))
		return false;
	if (streq(word, "REC") ? !take(v, "->") || !take_field(v) : !is_plain_word(word))
		return false;
	return take(v, "]");
}

/* It does so too at an index after the operand of a colon, unless that is in brackets. */
static bool take_operand(struct vetter *v, bool may_index)
{
	char word[MAX_WORD_BYTES];

	if (++v->operands > MAX_OPERANDS)
		return false;
	if (peek(v) && strchr("-+!~", *v->at)) {
		/* Doubled, each is one token. */
		if (v->at[1] == v->at[0] && strchr("-+", *v->at))
			return false;
		v->at++;
		return take_operand(v, may_index);
	}
	if (*v->at == '"')
		return take_string(v, NULL);
	if (*v->at == '\'' && v->at[1] && !strchr("\\'\xff", v->at[1]) && v->at[2] == '\'') {
		v->at += 3;
		return true;
	}
	if (take(v, "(")) {
		if (!take_type(v))
			return take_expression(v) && take(v, ")") && take_index(v, may_index);
		return !peek(v) || !strchr(WORD_CHARS "(~", *v->at) || take_operand(v, may_index);
	}
	if (!take_word(v, word))
		return false;
	if (streq(word, "REC"))
		return !v->in_table && take(v, "->") && take_field(v) && take_index(v, may_index);
	return take(v, "(") ? take_call(v, word) : is_plain_word(word);
}

/* Not ^, which some versions of libtraceevent compute and others take for 0. */
static bool take_operator(struct vetter *v)
{
	static const char *const operators[] = { "<<", ">>", "<=", ">=", "==", "!=", "&&", "||",
						 "<",  ">",  "&",  "|",	 "+",  "-",  "*" };

	if (peek(v) && strchr("-+", *v->at) && (v->at[1] == v->at[0] || v->at[1] == '>'))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(operators); i++)
		if (take(v, operators[i]))
			return true;
	return false;
}

/*
 * libtraceevent folds constants as it parses, even 1 / 0, and reads 1 / 2 * 0 as 1 / (2 * 0). So
 * the dividend has to name a field, or the divisor be a lone field or number. The dividend began at @dividend.
 */
static bool take_divisor(struct vetter *v, const char *dividend)
{
	const char *start = peek(v) ? v->at : "";
	u64 number = isdigit((u8)*start) ? strtoull(start, NULL, 0) : 0;
	bool is_variable = v->last_field >= dividend || skip_prefix(start, "REC->");

	if (v->in_table || !take_operand(v, true))
		return false;
	if (is_variable)
		return true;
	return number && number <= INT64_MAX && (!peek(v) || !strchr("*/%", *v->at));
}

static bool take_expression(struct vetter *v)
{
	const char *operand = v->at;
	bool good = ++v->depth <= MAX_DEPTH && take_operand(v, true);

	while (good) {
		const char *previous = operand;

		operand = v->at;
		if (take(v, "?")) {
			good = take_expression(v) && take(v, ":");
			operand = v->at;
			good = good && take_operand(v, false);
		} else if (take(v, "/") || take(v, "%")) {
			good = take_divisor(v, previous);
		} else if (take_operator(v)) {
			good = take_operand(v, true);
		} else {
			break;
		}
	}
	v->depth--;
	return good;
}

static bool is_safe_conversion(const struct print_conversion *c, const char *start, const char *end)
{
	static const char *const lengths[] = { "", "h", "hh", "l", "ll", "L", "z", "Z" };
	const char *length = start + strspn(start, "%-#.*0123456789");
	bool known = false;

	if (!c->letter || end - start > MAX_CONVERSION_BYTES || c->width > MAX_WIDTH ||
	    c->precision > MAX_WIDTH || (c->star_width && (c->star_precision || c->width)) ||
	    (c->star_precision && c->precision))
		return false;
	if (c->letter == 'p' && (c->star_width || c->star_precision))
		return length == end - 1 && c->extension && strchr("hb", c->extension);
	if (!print_conversion_is_integer(c))
		return length == end - 1 && strchr("spc", c->letter);
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++)
		known |= skip_prefix(length, lengths[i]) == end - 1;
	return known;
}

static bool conversions_are_safe(const char *at, unsigned int nr_arguments)
{
	unsigned int wanted = 0;

	while (*(at += strcspn(at, "%\\"))) {
		const char *start = at;
		struct print_conversion c;

		if (*at == '\\' || at[1] == '%') {
			/* Parsers disagree on whether \% starts a conversion. */
			if (!at[1] || skip_prefix(at, "\\%"))
				return false;
			at += 2;
			continue;
		}
		at = print_conversion_parse(at + 1, &c);
		if (!is_safe_conversion(&c, start, at))
			return false;
		wanted += 1 + c.star_width + c.star_precision;
	}
	return wanted <= nr_arguments;
}

static bool at_end(struct vetter *v)
{
	return !v->at[strspn(v->at, " \t\n")];
}

bool print_format_vet(const char *text, const declared_fields *fields, struct writer *out)
{
	__cleanup(writer_free) struct writer format = {};
	struct vetter v = { text, fields, .last_field = text };
	unsigned int nr_arguments = 0;
	const char *first, *last;
	bool whole = strlen(text) <= MAX_TEXT_BYTES && take_string(&v, &format);

	first = last = v.at;
	while (whole && !at_end(&v)) {
		v.operands = 0;
		whole = nr_arguments++ < MAX_ARGUMENTS && take(&v, ",") && take_expression(&v) &&
			(peek(&v) == ',' || at_end(&v));
		last = whole ? v.at : last;
	}
	whole = whole && conversions_are_safe(writer_text(&format), nr_arguments);
	writer_printf(out, "\"%s\"", whole ? writer_text(&format) : "");
	writer_bytes(out, first, last - first);
	return whole;
}
