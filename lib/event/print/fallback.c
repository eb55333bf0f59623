// SPDX-License-Identifier: GPL-2.0-only
/* Works out what makes a record safe for libtraceevent, and has it print those that are. */
#include "event/print/fallback.h"

#include "event/event.h"
#include "event/kernel_names.h"
#include "event/print/conversion.h"
#include "event/print/value.h"
#include "event/untrusted.h"

/* An array may start at a record's end, and have an element of 8 bytes for each of its bytes. */
#define PADDING_PER_BYTE 8
/* The most that a %p extension reads with no length given. */
#define PADDING_BYTES 128

struct print_fallback {
	/* Of its own: a string registered after a handle's first look-up corrupts its heap. */
	struct tep_handle *tep;
	struct print_pool pool;
	const struct print_value *safe; /* not 0 for a safe record */
	bool has_pointer_text;
	bool ends_in_newline;
	struct writer copy;
	struct trace_seq text;
};

static const struct print_value *both(struct print_fallback *f, const struct print_value *a,
				      const struct print_value *b)
{
	return print_value_binary(&f->pool, VALUE_AND, a, b);
}

static const struct print_value *is_small(struct print_fallback *f, const struct tep_print_arg *arg)
{
	static const struct print_value record_size = { VALUE_RECORD_SIZE };

	return print_value_binary(&f->pool, VALUE_AT_MOST, print_value_compile(&f->pool, arg),
				  &record_size);
}

static const struct print_value *is_safe(struct print_fallback *f, const struct tep_print_arg *arg);

static bool is_always(const struct print_value *value)
{
	return value->op == VALUE_CONSTANT && value->constant;
}

static const struct print_value *is_safe_choice(struct print_fallback *f,
						const struct tep_print_arg_op *op)
{
	const struct print_value *then = is_safe(f, op->right->op.left);
	const struct print_value *otherwise = is_safe(f, op->right->op.right);

	if (is_always(then) && is_always(otherwise))
		return then;
	return print_value_choice(&f->pool, print_value_compile(&f->pool, op->left), then,
				  otherwise);
}

static const struct print_value *is_safe_operation(struct print_fallback *f,
						   const struct tep_print_arg_op *op)
{
	const struct print_value *safe = is_safe(f, op->left);

	if (streq(op->op, "?") && op->right->type == TEP_PRINT_OP)
		return both(f, safe, is_safe_choice(f, op));
	f->pool.failed |= streq(op->op, "?");
	safe = both(f, safe, is_safe(f, op->right));
	if (streq(op->op, "/") || streq(op->op, "%"))
		return both(f, safe, print_value_compile(&f->pool, op->right));
	return streq(op->op, "[") ? both(f, safe, is_small(f, op->right)) : safe;
}

/* libtraceevent takes whatever it is given here for a field. */
static const struct print_value *is_safe_array(struct print_fallback *f,
					       const struct tep_print_arg *array,
					       const struct tep_print_arg *count)
{
	f->pool.failed |= array->type != TEP_PRINT_FIELD && array->type != TEP_PRINT_DYNAMIC_ARRAY;
	return both(f, is_safe(f, count), is_small(f, count));
}

/* For a mask of no bytes, libtraceevent allocates gigabytes. */
static const struct print_value *is_safe_cpumask(struct print_fallback *f, const char *name)
{
	const struct tep_format_field *field = print_pool_field(&f->pool, name);
	struct print_value *len = POOL_NEW(&f->pool, struct print_value, 1);

	f->pool.failed |= field && field->size != sizeof(u32);
	if (field)
		*len = (struct print_value){ VALUE_FIELD, .offset = field->offset + sizeof(u16),
					     .size = sizeof(u16) };
	return len;
}

static const struct print_value *is_safe(struct print_fallback *f, const struct tep_print_arg *arg)
{
	const struct tep_format_field *field;

	switch (arg->type) {
	case TEP_PRINT_OP:
		return is_safe_operation(f, &arg->op);
	case TEP_PRINT_TYPE:
		return is_safe(f, arg->typecast.item);
	case TEP_PRINT_FLAGS:
		return is_safe(f, arg->flags.field);
	case TEP_PRINT_SYMBOL:
		return is_safe(f, arg->symbol.field);
	case TEP_PRINT_HEX:
	case TEP_PRINT_HEX_STR:
		return is_safe_array(f, arg->hex.field, arg->hex.size);
	case TEP_PRINT_INT_ARRAY:
		return both(f, is_safe(f, arg->int_array.el_size),
			    is_safe_array(f, arg->int_array.field, arg->int_array.count));
	case TEP_PRINT_CPUMASK:
		return is_safe_cpumask(f, arg->bitmask.bitmask);
	case TEP_PRINT_FIELD:
		field = print_pool_field(&f->pool, arg->field.name);
		f->has_pointer_text |= field && strstr(field->type, "char *");
		break;
	default:
		break;
	}
	return print_value_constant(&f->pool, 1);
}

/* A star's argument is a length too, and a negative one crashes libtraceevent. */
static const struct print_value *is_safe_format(struct print_fallback *f,
						const struct tep_print_fmt *format)
{
	const struct print_value *safe = print_value_constant(&f->pool, 1);
	const struct tep_print_arg *arg;
	const char *at = format->format;
	struct print_conversion c;

	for (arg = format->args; arg; arg = arg->next)
		safe = both(f, safe, is_safe(f, arg));
	for (arg = format->args; arg && (at = strchr(at, '%'));) {
		at = print_conversion_parse(at + 1, &c);
		if (c.star_width || c.star_precision) {
			if (c.letter != 'p' || c.extension == 'h')
				safe = both(f, safe, is_small(f, arg));
			arg = arg->next;
		}
		if (arg && (c.letter == 's' || c.letter == 'p' || print_conversion_is_integer(&c)))
			arg = arg->next;
	}
	return safe;
}

static char *resolve_function(void *kallsyms, unsigned long long *address, char **module)
{
	u64 start;
	const char *name = kallsyms_name(kallsyms, *address, &start);

	if (name)
		*address = start;
	*module = NULL;
	return (char *)name;
}

static void register_strings(struct print_fallback *f)
{
	const struct hash *strings = machine_kernel_strings(f->pool.machine);
	const char *const *text;

	hash_for_each(text, strings) {
		/* libtraceevent cuts this ending off, and looks for it even before a shorter string. */
		__autofree char *quoted = xasprintf("\"%s\\n\"", *text);

		tep_register_print_string(f->tep, quoted, *(const u64 *)hash_key(strings, text));
	}
}

static bool open_handle(struct print_fallback *f, const struct event *event)
{
	__cleanup(writer_free) struct writer text = {};
	const char *system = event->format->system;
	__autoerror struct error ignored = {};
	struct tep_event *format;

	f->tep = tep_alloc();
	if (!f->tep || event_write_format(event, &text, &ignored) < 0)
		return false;
	tep_set_long_size(f->tep, tep_get_long_size(event->format->tep));
	tep_set_file_bigendian(f->tep, tep_is_bigendian());
	tep_set_function_resolver(f->tep, resolve_function, f->pool.machine->kallsyms);
	if (f->has_pointer_text)
		register_strings(f);
	if (event->stored)
		return !untrusted_format_parse(f->tep, system, writer_text(&text), &format,
					       &ignored);
	return !tep_parse_event(f->tep, text.buf, text.len, system);
}

/* Formats hold newlines both as they are and escaped. */
static bool ends_in_newline(const char *format)
{
	return streq(strrchr(format, '\n') ?: "", "\n") ||
	       streq(strrchr(format, '\\') ?: "", "\\n");
}

struct print_fallback *print_fallback_new(const struct event *event, struct machine *machine)
{
	struct print_fallback *fallback = NEW(struct print_fallback);
	struct tep_event *format = event->format;

	trace_seq_init(&fallback->text);
	fallback->pool.machine = machine;
	fallback->pool.format = format;
	fallback->ends_in_newline = ends_in_newline(format->print_fmt.format);
	fallback->safe = is_safe_format(fallback, &format->print_fmt);
	if (fallback->pool.failed || !open_handle(fallback, event)) {
		print_fallback_free(fallback);
		return NULL;
	}
	return fallback;
}

void print_fallback_free(struct print_fallback *fallback)
{
	tep_free(fallback->tep);
	trace_seq_destroy(&fallback->text);
	writer_free(&fallback->copy);
	print_pool_free(&fallback->pool);
	free(fallback);
}

bool print_fallback_run(struct print_fallback *fallback, struct print_bytes record,
			struct writer *out)
{
	struct trace_seq *text = &fallback->text;
	struct writer *copy = &fallback->copy;
	u16 type = fallback->pool.format->id;

	if (!print_value(fallback->safe, record))
		return false;

	/* The padding ends every string. libtraceevent picks the format by common_type. */
	copy->len = 0;
	writer_bytes(copy, record.at, record.len);
	writer_repeat(copy, '\0', PADDING_PER_BYTE * record.len + PADDING_BYTES);
	memcpy(copy->buf, &type, sizeof(type));

	trace_seq_reset(text);
	tep_print_event(fallback->tep, text,
			&(struct tep_record){ .data = copy->buf, .size = record.len }, "%s",
			TEP_PRINT_INFO);
	if (fallback->ends_in_newline && text->len && text->buffer[text->len - 1] == '\n')
		text->len--;
	write_escaped(out, text->buffer, text->len);
	return true;
}
