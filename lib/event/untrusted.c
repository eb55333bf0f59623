// SPDX-License-Identifier: GPL-2.0-only
#include "event/untrusted.h"

#include <ctype.h>

#include "event/print/vet.h"

#define WORD_CHARS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define MAX_NAME_BYTES 128
#define MAX_DECLARATION_BYTES 256
/* common_type to common_pid. */
#define COMMON_BYTES 8

#define refuse(err, ...) error_system(err, -EBADMSG, __VA_ARGS__)

/* Kernels that clang built have tags such as __attribute__((btf_type_tag("user"))) in types. */
static void remove_attributes(char *text)
{
	for (char *start; (start = strstr(text, "__attribute__("));) {
		char *end = start + strlen("__attribute__(");

		for (int depth = 1; depth && *end; end++)
			depth += (*end == '(') - (*end == ')');
		memmove(start, end, strlen(end) + 1);
	}
}

/* Words and stars, with at most one pair of brackets. */
static bool is_plain_declaration(const char *text)
{
	const char *at = text + strspn(text, WORD_CHARS " *");

	if (*at == '[') {
		at += 1 + strspn(at + 1, WORD_CHARS " +-*/()");
		if (*at++ != ']')
			return false;
		at += strspn(at, WORD_CHARS " ");
	}
	return !*at && (isalpha((u8)*text) || *text == '_');
}

static int write_fields(const declared_fields *fields, bool common, struct writer *out,
			struct error *err)
{
	vec_for_each(field, fields) {
		__autofree char *text = NULL;

		if (field->is_common != common)
			continue;
		text = xstrndup(field->text.at, MIN(field->text.len, MAX_DECLARATION_BYTES));
		remove_attributes(text);
		if (field->text.len > MAX_DECLARATION_BYTES || !is_plain_declaration(text))
			return refuse(err, "its field %s has a type that cannot be read",
				      field->name);
		writer_printf(out, "\tfield:%s;\toffset:%u;\tsize:%u;\tsigned:%d;\n", text,
			      field->offset, field->size, field->is_signed);
	}
	writer_char(out, '\n');
	return 0;
}

static void write_head(const char *text, struct writer *out)
{
	const char *name = skip_prefix(text, "name: ") ?: "", *id = strstr(text, "\nID: ");
	size_t len = strspn(name, WORD_CHARS);

	if (!len || len > MAX_NAME_BYTES)
		len = strlen(name = "event");
	writer_printf(out, "name: %.*s\nID: %u\nformat:\n", (int)len, name,
		      id ? (u16)strtoul(id + strlen("\nID: "), NULL, 10) : 0);
}

static bool is_read_alike(const struct declared_field *ours, const struct tep_format_field *theirs)
{
	return (u32)theirs->offset == ours->offset && (u32)theirs->size == ours->size &&
	       !strncmp(theirs->name, ours->name, sizeof(ours->name) - 1) &&
	       !theirs->name[strspn(theirs->name, WORD_CHARS)] &&
	       !!(theirs->flags & TEP_FIELD_IS_DYNAMIC) == (ours->shape >= SHAPE_DATA_LOC) &&
	       !!(theirs->flags & TEP_FIELD_IS_RELATIVE) == (ours->shape == SHAPE_REL_LOC);
}

/* The print format was vetted against our reading of the fields. */
static bool all_are_read_alike(const declared_fields *fields, const struct tep_event *format)
{
	const struct tep_format_field *common = format->format.common_fields;
	const struct tep_format_field *own = format->format.fields;

	vec_for_each(field, fields) {
		const struct tep_format_field **next = field->is_common ? &common : &own;

		if (!*next || !is_read_alike(field, *next))
			return false;
		*next = (*next)->next;
	}
	return !common && !own;
}

int untrusted_format_parse(struct tep_handle *tep, const char *system, const char *text,
			   struct tep_event **format, struct error *err)
{
	const char *printed = skip_prefix(strstr(text, "\nprint fmt:") ?: "", "\nprint fmt:");
	__cleanup(writer_free) struct writer safe = {};
	__autovec declared_fields fields = {};
	size_t fixed_bytes = 0;
	bool printable;
	int ret = declared_fields_parse(text, &fields, &fixed_bytes, err);

	if (ret)
		return ret;
	if (!streq(fields.at->name, "common_type") || fields.at->offset || fields.at->size != 2)
		return refuse(err, "its format does not start with common_type");
	write_head(text, &safe);
	ret = write_fields(&fields, true, &safe, err) ?: write_fields(&fields, false, &safe, err);
	if (ret)
		return ret;
	writer_string(&safe, "print fmt: ");
	printable = print_format_vet(printed ?: "", &fields, &safe);
	writer_char(&safe, '\n');
	if (tep_parse_format(tep, format, safe.buf, safe.len, system) ||
	    !all_are_read_alike(&fields, *format))
		return refuse(err, "libtraceevent cannot parse its fields");
	if (!printable)
		(*format)->flags |= TEP_EVENT_FL_FAILED;
	return 0;
}

static void add_bounds(struct record_bounds *bounds, const struct tep_format_field *field)
{
	for (; field; field = field->next) {
		/* Such a field is read as a pid_t, whatever its format says. */
		bool is_pid = streq(field->name, "pid") || streq(field->name, "next_pid");
		u32 end = field->offset + MAX((u32)field->size, is_pid ? sizeof(pid_t) : 0);

		bounds->fixed_bytes = MAX(bounds->fixed_bytes, end);
		if (field->flags & TEP_FIELD_IS_DYNAMIC)
			vec_push(&bounds->dynamic,
				 { field->offset, field->flags & TEP_FIELD_IS_RELATIVE ? end : 0 });
	}
}

void record_bounds_init(struct record_bounds *bounds, const struct tep_event *format)
{
	*bounds = (struct record_bounds){ COMMON_BYTES };
	add_bounds(bounds, format->format.common_fields);
	add_bounds(bounds, format->format.fields);
}
