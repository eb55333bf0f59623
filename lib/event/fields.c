// SPDX-License-Identifier: GPL-2.0-only
#include "event/fields.h"

#include <event-parse.h>

#include <kscope/event.h>

static bool is_integer_size(size_t size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

/* The size of an element that @type, such as "__data_loc unsigned int[]", names; 0 if unknown. */
static u32 named_size(const char *type, u32 long_bytes)
{
	static const struct {
		const char *name;
		u32 size;
	} types[] = {
		{ "char", 1 },	  { "bool", 1 },     { "u8", 1 },	{ "s8", 1 },
		{ "short", 2 },	  { "u16", 2 },	     { "s16", 2 },	{ "be16", 2 },
		{ "int", 4 },	  { "unsigned", 4 }, { "u32", 4 },	{ "s32", 4 },
		{ "be32", 4 },	  { "u64", 8 },	     { "s64", 8 },	{ "be64", 8 },
		{ "uint8_t", 1 }, { "uint16_t", 2 }, { "uint32_t", 4 }, { "uint64_t", 8 },
	};
	__autofree char *element = xstrndup(type, strcspn(type, "["));
	const char *word = strrchr(element, ' ');

	word = word ? word + 1 : element;
	if (strchr(element, '*') || streq(word, "long"))
		return strstr(element, "long long") && !strchr(element, '*') ? sizeof(u64) :
									       long_bytes;
	word += strspn(word, "_");
	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (streq(word, types[i].name))
			return types[i].size;
	return 0;
}

/*
 * The type comes first, since a length may be an expression that libtraceevent misreads, such as
 * [30+1] or [sizeof(struct in6_addr)]. What neither explains is a run of bytes.
 */
static u32 element_size(const struct tep_format_field *field)
{
	u32 size = named_size(field->type, tep_get_long_size(field->event->tep));

	if (!size && field->arraylen && field->size % field->arraylen == 0)
		size = field->size / field->arraylen;
	return is_integer_size(size) ? size : 1;
}

bool field_is_floating(const struct tep_format_field *field)
{
	return (field->size == sizeof(double) && streq(field->type, "double")) ||
	       (field->size == sizeof(float) && streq(field->type, "float"));
}

struct expr_var field_variable(const struct tep_format_field *field)
{
	struct expr_var var = {
		.name = field->name,
		.source = EXPR_FIELD,
		.offset = field->offset,
		.size = field->size,
		.is_signed = field->flags & TEP_FIELD_IS_SIGNED,
	};

	if (field->flags & TEP_FIELD_IS_DYNAMIC)
		var.source = field->flags & TEP_FIELD_IS_RELATIVE ? EXPR_REL_LOC : EXPR_DATA_LOC;
	else if (field->flags & TEP_FIELD_IS_ARRAY || !is_integer_size(field->size))
		var.source = EXPR_ARRAY;
	else
		return var;

	var.size = element_size(field);
	var.count = var.source == EXPR_ARRAY ? field->size / var.size : 0;
	/* As in the kernel's filters, any kind of char makes a string. */
	var.is_text = var.size == 1 && strstr(field->type, "char");
	return var;
}

static void add_fields(const struct tep_format_field *field, struct expr_scope *scope)
{
	for (; field; field = field->next) {
		__autofree char *bits =
			field_is_floating(field) ? xasprintf("%s_bits", field->name) : NULL;
		struct expr_var var = field_variable(field);

		var.name = bits ?: var.name;
		expr_scope_add(scope, &var);
	}
}

void fields_add_to_scope(const struct tep_event *format, struct expr_scope *scope)
{
	add_fields(format->format.common_fields, scope);
	add_fields(format->format.fields, scope);
}

int event_find_fields(const struct event *event, struct error *err, ...)
{
	const char *name;
	va_list args;

	va_start(args, err);
	while ((name = va_arg(args, const char *))) {
		event_field_ref *field = va_arg(args, event_field_ref *);

		*field = tep_find_field(event->format, name);
		if (!*field)
			break;
	}
	va_end(args);
	if (name)
		return error_system(err, -ENOENT, "on %s kernel, %s has no field %s",
				    event->stored ? "the recorded" : "this", event->full_name,
				    name);
	return 0;
}

u64 sample_number(const struct sample *sample, event_field_ref field)
{
	return tep_read_number(field->event->tep, (const char *)sample->record + field->offset,
			       field->size);
}
