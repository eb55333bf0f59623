// SPDX-License-Identifier: GPL-2.0-only
/* Compiles and writes the arguments of %s. */
#include "event/print/text.h"

#include <ctype.h>

#include "event/kernel_names.h"
#include "event/print/digits.h"
#include "event/print/value.h"

enum text_kind { TEXT_LITERAL, TEXT_FIELD, TEXT_POINTER, TEXT_FLAGS, TEXT_SYMBOL, TEXT_CHOICE };

struct name {
	s64 value;
	struct print_bytes text;
};

struct print_text {
	enum text_kind kind;
	const struct print_value *value; /* the pointer, flags, symbol or condition */
	union {
		struct print_bytes literal;
		const struct tep_format_field *field;
		struct machine *machine;
		struct {
			const struct name *names, *names_end;
			struct print_bytes separator;
		};
		struct {
			const struct print_text *then, *otherwise;
		};
	};
};

static struct print_bytes bytes_of(const char *text)
{
	return (struct print_bytes){ text, strlen(text) };
}

static void compile_names(struct print_pool *pool, struct print_text *text,
			  const struct tep_print_flag_sym *list)
{
	struct name *name;
	size_t count = 0;

	for (const struct tep_print_flag_sym *entry = list; entry; entry = entry->next)
		count++;
	text->names = name = POOL_NEW(pool, struct name, count + 1);
	for (; list; list = list->next, name++) {
		/* To libtraceevent, a negative number or an enumerator's name is -1. */
		name->value = isdigit((u8)*list->value) ? (s64)strtoull(list->value, NULL, 0) : -1;
		name->text = bytes_of(list->str);
	}
	text->names_end = name;
}

static void compile_field(struct print_pool *pool, struct print_text *text,
			  const struct tep_print_arg *arg)
{
	const struct tep_format_field *field = print_pool_field(pool, arg->field.name);

	if (field && !(field->flags & TEP_FIELD_IS_ARRAY) &&
	    field->size == tep_get_long_size(pool->format->tep)) {
		text->kind = TEXT_POINTER;
		text->value = print_value_compile(pool, arg);
		text->machine = pool->machine;
	} else {
		text->kind = TEXT_FIELD;
		text->field = field;
	}
}

const struct print_text *print_text_compile(struct print_pool *pool,
					    const struct tep_print_arg *arg)
{
	struct print_text *text = POOL_NEW(pool, struct print_text, 1);

	if (arg->type == TEP_PRINT_ATOM) {
		text->kind = TEXT_LITERAL;
		text->literal = bytes_of(arg->atom.atom);
	} else if (arg->type == TEP_PRINT_FIELD) {
		compile_field(pool, text, arg);
	} else if (arg->type == TEP_PRINT_STRING) {
		text->kind = TEXT_FIELD;
		text->field = print_pool_field(pool, arg->string.string);
	} else if (arg->type == TEP_PRINT_FLAGS) {
		text->kind = TEXT_FLAGS;
		text->value = print_value_compile(pool, arg->flags.field);
		text->separator = bytes_of(arg->flags.delim ?: "");
		compile_names(pool, text, arg->flags.flags);
	} else if (arg->type == TEP_PRINT_SYMBOL) {
		text->kind = TEXT_SYMBOL;
		text->value = print_value_compile(pool, arg->symbol.field);
		compile_names(pool, text, arg->symbol.symbols);
	} else if (arg->type == TEP_PRINT_OP && streq(arg->op.op, "?") &&
		   arg->op.right->type == TEP_PRINT_OP) {
		text->kind = TEXT_CHOICE;
		text->value = print_value_compile(pool, arg->op.left);
		text->then = print_text_compile(pool, arg->op.right->op.left);
		text->otherwise = print_text_compile(pool, arg->op.right->op.right);
	} else {
		pool->failed = true;
	}
	return text;
}

static void write_string(struct writer *out, const struct print_conversion *c,
			 struct print_bytes text)
{
	size_t len = c->precision < 0 ? text.len : MIN(text.len, (size_t)c->precision);

	if (unlikely(c->width > len) && !c->left)
		writer_repeat(out, ' ', c->width - len);
	if (len)
		write_escaped(out, text.at, len);
	if (unlikely(c->width > len) && c->left)
		writer_repeat(out, ' ', c->width - len);
}

static void write_nameless(struct writer *out, const char *prefix, u64 value)
{
	writer_string(out, prefix);
	writer_commit(out, spill_hex(writer_reserve(out, DIGITS_MAX), value, 0));
}

/* Copies a string, such as a task's name, if it ends within 16 bytes and needs no escaping. */
static bool write_short_and_plain(struct writer *out, const char *string)
{
	byte_vector bytes = LOAD_UNALIGNED(byte_vector, string);
	word_vector stops = (word_vector)((bytes < ' ') | (bytes > '~'));
	size_t word = !stops[0], len;

	if (!stops[word])
		return false;
	len = 8 * word + __builtin_ctzll(le64toh(stops[word])) / 8;
	if (string[len])
		return false;
	memcpy(writer_reserve(out, sizeof(bytes)), &bytes, sizeof(bytes));
	out->len += len;
	return true;
}

static void write_field(struct writer *out, const struct print_conversion *c,
			const struct tep_format_field *field, struct print_bytes record)
{
	struct print_bytes bytes;

	if (!print_locate(field, record, &bytes) || !bytes.len)
		return;
	if (bytes.len >= sizeof(byte_vector) && !c->width && c->precision < 0 &&
	    write_short_and_plain(out, bytes.at))
		return;
	write_string(out, c, (struct print_bytes){ bytes.at, strnlen(bytes.at, bytes.len) });
}

static void write_pointer(struct writer *out, struct machine *machine, u64 address)
{
	const char *string = machine_kernel_string(machine, address);

	if (string)
		write_escaped(out, string, strlen(string));
	else
		write_nameless(out, "", address);
}

static void write_flags(struct writer *out, const struct print_conversion *c,
			const struct print_text *text, u64 flags)
{
	bool first = true;

	for (const struct name *name = text->names; name < text->names_end; name++) {
		if (!flags && name->value < 0) {
			write_string(out, c, name->text);
			return;
		}
		if (name->value <= 0 || name->value & ~flags)
			continue;
		if (!first)
			write_escaped(out, text->separator.at, text->separator.len);
		write_string(out, c, name->text);
		first = false;
		flags &= ~name->value;
	}
	if (flags) {
		if (!first)
			write_escaped(out, text->separator.at, text->separator.len);
		write_nameless(out, "0x", flags);
	}
}

static void write_symbol(struct writer *out, const struct print_conversion *c,
			 const struct print_text *text, u64 value)
{
	for (const struct name *name = text->names; name < text->names_end; name++) {
		if ((u64)name->value == value) {
			write_string(out, c, name->text);
			return;
		}
	}
	write_nameless(out, "0x", value);
}

void print_text(struct writer *out, const struct print_conversion *conversion,
		const struct print_text *text, struct print_bytes record)
{
	while (text->kind == TEXT_CHOICE)
		text = print_value(text->value, record) ? text->then : text->otherwise;

	if (text->kind == TEXT_FIELD)
		write_field(out, conversion, text->field, record);
	else if (text->kind == TEXT_LITERAL)
		write_string(out, conversion, text->literal);
	else if (text->kind == TEXT_POINTER)
		write_pointer(out, text->machine, print_value(text->value, record));
	else if (text->kind == TEXT_FLAGS)
		write_flags(out, conversion, text, print_value(text->value, record));
	else
		write_symbol(out, conversion, text, print_value(text->value, record));
}
