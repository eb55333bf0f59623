// SPDX-License-Identifier: GPL-2.0-only
#include <event-parse.h>

#include <kscope/script.h>

int event_want_registers(struct event *event, struct error *err)
{
	vec_for_each(var, &event->scope.vars) {
		__cleanup(expr_freep) struct expr *expr = NULL;
		int r = var->source == EXPR_REGISTER ? event_compile(event, var->name, &expr, err) :
						       0;

		if (r < 0)
			return r;
	}
	return 0;
}

/* An array of unsigned char is an address or a command, and may hold zeroes. */
static bool holds_text(const struct event *event, const struct expr_var *var)
{
	const struct tep_format_field *field = tep_find_any_field(event->format, var->name);

	return var->is_text && !(field && strstr(field->type, "unsigned"));
}

static enum field_type type_of(const struct event *event, const struct expr_var *var)
{
	switch (var->source) {
	case EXPR_FIELD:
		return var->is_derived ? FIELD_ABSENT : FIELD_NUMBER;
	case EXPR_REGISTER:
		return event->registers ? FIELD_NUMBER : FIELD_ABSENT;
	case EXPR_ARRAY:
	case EXPR_DATA_LOC:
	case EXPR_REL_LOC:
		return holds_text(event, var) ? FIELD_TEXT : FIELD_BYTES;
	default:
		return FIELD_ABSENT;
	}
}

void event_list_fields(const struct event *event, field_vec *fields)
{
	vec_for_each(var, &event->scope.vars) {
		struct field field = { type_of(event, var), *var };

		if (field.type != FIELD_ABSENT)
			vec_push(fields, field);
	}
}

#define LOAD(type, at)                               \
	({                                           \
		type value_;                         \
		memcpy(&value_, at, sizeof(value_)); \
		value_;                              \
	})

static u64 load_number(const struct expr_var *var, const char *at)
{
	unsigned int spare_bits = 64 - 8 * var->size;
	u64 bits = var->size == 4 ? LOAD(u32, at) :
		   var->size == 8 ? LOAD(u64, at) :
		   var->size == 2 ? LOAD(u16, at) :
				    LOAD(u8, at);

	return var->is_signed ? (u64)((s64)(bits << spare_bits) >> spare_bits) : bits;
}

static struct field_value read_array(const struct field *field, const struct expr_input *input)
{
	const struct expr_var *var = &field->var;
	size_t start = var->offset, len = (size_t)var->count * var->size;
	const char *record = input->record;

	if (var->source != EXPR_ARRAY) {
		u32 location;

		if (start + sizeof(location) > input->record_size)
			return (struct field_value){};
		location = LOAD(u32, record + start);
		start = (location & 0xffff) +
			(var->source == EXPR_REL_LOC ? start + sizeof(location) : 0);
		len = location >> 16;
	} else if (!len && start <= input->record_size) {
		len = input->record_size - start;
	}
	if (!record || start + len > input->record_size)
		return (struct field_value){};
	if (field->type == FIELD_TEXT)
		len = strnlen(record + start, len);
	return (struct field_value){ field->type, .bytes = record + start, .len = len };
}

struct field_value field_read(const struct field *field, const struct expr_input *input)
{
	const struct expr_var *var = &field->var;
	const char *record = input->record;

	if (field->type != FIELD_NUMBER)
		return read_array(field, input);
	if (var->source == EXPR_FIELD && var->offset + var->size <= input->record_size)
		return (struct field_value){ FIELD_NUMBER, load_number(var, record + var->offset) };
	if (var->source == EXPR_REGISTER && input->registers)
		return (struct field_value){ FIELD_NUMBER, input->registers[var->offset] };
	return (struct field_value){};
}
