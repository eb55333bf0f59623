// SPDX-License-Identifier: GPL-2.0-only
#include "event/declared.h"

#include <ctype.h>

#define refuse(err, ...) error_system(err, -EBADMSG, __VA_ARGS__)

static bool take_number(const char *line, const char *key, u32 *value)
{
	const char *at = strstr(line, key);
	unsigned long number;
	char *end;

	if (!at || !isdigit((u8)at[strlen(key)]))
		return false;
	number = strtoul(at + strlen(key), &end, 10);
	*value = number;
	return number <= RECORD_MAX_BYTES && *end == ';';
}

/* "char comm[16]", "__data_loc char[] name". The length may be any expression. */
static bool take_declaration(const char *text, struct declared_field *field)
{
	const char *type = skip_prefix(text, "__data_loc ") ?: skip_prefix(text, "__rel_loc ");
	const char *end = type ? text + strlen(text) : strchrnul(text, '['), *name = end;

	while (name > text && (isalnum((u8)name[-1]) || name[-1] == '_'))
		name--;
	if (type)
		field->shape = skip_prefix(text, "__rel") ? SHAPE_REL_LOC : SHAPE_DATA_LOC;
	else if (*end || !is_integer_size(field->size))
		field->shape = field->size ? SHAPE_ARRAY : SHAPE_TAIL;
	if (name == end || name == text || (type && field->size != sizeof(u32)))
		return false;
	type = type ?: text;
	snprintf(field->name, sizeof(field->name), "%.*s", (int)(end - name), name);
	snprintf(field->element, sizeof(field->element), "%.*s",
		 (int)MIN(strcspn(type, "["), (size_t)MAX(name - type - 1, 0)), type);
	return true;
}

static bool take_field(const char *line, struct declared_field *field)
{
	const char *numbers = strchrnul(line, ';');
	__autofree char *declaration = xstrndup(line, numbers - line);

	field->text = (struct print_bytes){ line, numbers - line };
	field->is_signed = strstr(numbers, "signed:1;");
	return take_number(numbers, "offset:", &field->offset) &&
	       take_number(numbers, "size:", &field->size) &&
	       field->offset + field->size <= RECORD_MAX_BYTES &&
	       take_declaration(declaration, field);
}

int declared_fields_parse(const char *text, declared_fields *fields, size_t *fixed_bytes,
			  struct error *err)
{
	__autofree char *copy = xstrdup(text);
	unsigned int number = 1;
	bool common = true;

	for (char *rest = copy, *line; (line = strsep(&rest, "\n")); number++) {
		const char *after = skip_prefix(line, "\tfield:");
		struct declared_field field = { .is_common = common };

		if (skip_prefix(line, "print fmt:"))
			break;
		common &= *line || !fields->len;
		if (!after)
			continue;
		if (!take_field(after, &field))
			return refuse(err, "line %u of its format is not a valid field", number);
		if (fields->len == DECLARED_FIELDS_MAX)
			return refuse(err, "its format has more than %d fields",
				      DECLARED_FIELDS_MAX);
		field.text.at = text + (after - copy);
		*fixed_bytes = MAX(*fixed_bytes, field.offset + field.size);
		vec_push(fields, field);
	}
	return fields->len ? 0 : refuse(err, "its format has no fields");
}

const struct declared_field *declared_fields_find(const declared_fields *fields, const char *name)
{
	vec_for_each(field, fields)
		if (streq(field->name, name))
			return field;
	return NULL;
}
