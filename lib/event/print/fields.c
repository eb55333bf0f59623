// SPDX-License-Identifier: GPL-2.0-only
/* Writes fields as name=value or as JSON, and checks that a record holds them. */
#include "event/print/fields.h"

#include <float.h>
#include <math.h>

#include "event/fields.h"
#include "event/print/digits.h"
#include "event/print/literal.h"

enum field_kind { FIELD_INTEGER, FIELD_STRING, FIELD_ARRAY, FIELD_FLOATING };

struct field {
	const struct tep_format_field *format;
	enum field_kind kind;
	u32 size; /* of the integer, or of one element */
	bool is_signed, is_pointer;
	struct writer text_key, json_key; /* each with the separator before it */
};

struct print_fields {
	VEC(struct field) list;
	VEC(const struct tep_format_field *) dynamic;
	size_t fixed_bytes;
};

/* TEP_FIELD_IS_STRING will not do: it is also set for bytes, such as an address's. */
static bool holds_text(const struct tep_format_field *format)
{
	return strstr(format->type, "char") && !strstr(format->type, "unsigned") &&
	       !strchr(format->type, '*');
}

/* A field has the type that expressions give it. */
static struct field describe(const struct tep_format_field *format, bool first)
{
	const struct expr_var var = field_variable(format);
	struct field field = { .format = format, .kind = FIELD_INTEGER, .size = var.size };

	if (field_is_floating(format))
		field.kind = FIELD_FLOATING;
	else if (var.source != EXPR_FIELD)
		field.kind = holds_text(format) ? FIELD_STRING : FIELD_ARRAY;
	field.is_pointer = format->flags & TEP_FIELD_IS_POINTER;
	field.is_signed = var.is_signed && !field.is_pointer;
	writer_printf(&field.text_key, "%s%s=", first ? "" : " ", format->name);
	writer_printf(&field.json_key, "%s\"%s\":", first ? "" : ",", format->name);
	print_literal_seal(&field.text_key);
	print_literal_seal(&field.json_key);
	return field;
}

static void measure(struct print_fields *fields, const struct tep_format_field *format)
{
	for (; format; format = format->next) {
		fields->fixed_bytes =
			MAX(fields->fixed_bytes, (size_t)format->offset + format->size);
		if (format->flags & TEP_FIELD_IS_DYNAMIC)
			vec_push(&fields->dynamic, format);
	}
}

struct print_fields *print_fields_new(const struct tep_event *format)
{
	struct print_fields *fields = NEW(struct print_fields);

	measure(fields, format->format.common_fields);
	measure(fields, format->format.fields);
	for (const struct tep_format_field *field = format->format.fields; field;
	     field = field->next)
		vec_push(&fields->list, describe(field, !fields->list.len));
	return fields;
}

void print_fields_free(struct print_fields *fields)
{
	vec_for_each(field, &fields->list) {
		writer_free(&field->text_key);
		writer_free(&field->json_key);
	}
	vec_free(&fields->list);
	vec_free(&fields->dynamic);
	free(fields);
}

bool print_fields_complete(const struct print_fields *fields, struct print_bytes record)
{
	struct print_bytes bytes;

	vec_for_each(field, &fields->dynamic)
		if (!print_locate(*field, record, &bytes))
			return false;
	return record.len >= fields->fixed_bytes;
}

/* A separator, and a sign or "0x", come with the digits. */
#define INTEGER_BYTES (3 + DIGITS_MAX)

static inline char *spill_element(char *at, const struct field *field, const char *from, bool json)
{
	u64 value = print_load(from, field->size);

	if (field->is_pointer && !json)
		return spill_hex(stpcpy(at, "0x"), value, 0);
	return spill_integer(at, value, 64 - 8 * field->size, field->is_signed);
}

static void write_array(struct writer *out, const struct field *field, struct print_bytes bytes,
			bool json)
{
	char *at = writer_reserve(out, bytes.len * INTEGER_BYTES + strlen("[]"));

	*at++ = '[';
	for (size_t offset = 0; offset + field->size <= bytes.len; offset += field->size) {
		if (offset)
			*at++ = ',';
		at = spill_element(at, field, bytes.at + offset, json);
	}
	*at++ = ']';
	writer_commit(out, at);
}

/* With as few digits as give the same number back. JSON has no infinities. */
static void write_floating(struct writer *out, struct print_bytes bytes, bool json)
{
	bool single = bytes.len == sizeof(float);
	char text[32];
	double value;
	float narrow;

	memcpy(single ? (void *)&narrow : &value, bytes.at,
	       single ? sizeof(narrow) : sizeof(value));
	if (single)
		value = narrow;
	for (int digits = FLT_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
		snprintf(text, sizeof(text), "%.*g", digits, value);
		if ((single ? strtof(text, NULL) : strtod(text, NULL)) == value)
			break;
	}
	writer_string(out, json && !isfinite(value) ? "null" : text);
}

static inline void write_value(struct writer *out, const struct field *field,
			       struct print_bytes record, bool json)
{
	struct print_bytes bytes;

	if (unlikely(!print_locate(field->format, record, &bytes)))
		writer_string(out, json ? "null" : "?");
	else if (field->kind == FIELD_INTEGER)
		writer_commit(out, spill_element(writer_reserve(out, INTEGER_BYTES), field,
						 bytes.at, json));
	else if (field->kind == FIELD_ARRAY)
		write_array(out, field, bytes, json);
	else if (field->kind == FIELD_FLOATING)
		write_floating(out, bytes, json);
	else if (json)
		write_json_string(out, bytes.at, strnlen(bytes.at, bytes.len));
	else
		write_escaped(out, bytes.at, strnlen(bytes.at, bytes.len));
}

void print_fields_text(const struct print_fields *fields, struct print_bytes record,
		       struct writer *out)
{
	vec_for_each(field, &fields->list) {
		print_literal(out, &field->text_key);
		write_value(out, field, record, false);
	}
}

void print_fields_json(const struct print_fields *fields, struct print_bytes record,
		       struct writer *out)
{
	vec_for_each(field, &fields->list) {
		print_literal(out, &field->json_key);
		write_value(out, field, record, true);
	}
}
