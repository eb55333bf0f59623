// SPDX-License-Identifier: GPL-2.0-only
/* Compiles a print format into steps, and runs them. */
#include "event/print/steps.h"

#include <kscope/machine.h>
#include "event/print/digits.h"
#include "event/print/literal.h"
#include "event/print/text.h"
#include "event/print/value.h"

enum step_kind {
	STEP_END,
	STEP_HEX,     /* %x with at most leading zeroes */
	STEP_DECIMAL, /* a bare %d or %u */
	STEP_INTEGER, /* any other */
	STEP_TEXT,
	STEP_POINTER,
	STEP_FUNCTION,
};

/* Writes a literal, then one argument. */
struct step {
	struct writer literal;
	enum step_kind kind;
	struct print_conversion conversion;
	const struct print_value *value; /* for text: the precision, if that is a star */
	const struct print_text *text;
};

struct print_steps {
	VEC(struct step) list;
	size_t room_bytes; /* for all the literals, and a number after each */
	struct print_pool pool;
};

static char unescape(char c)
{
	return c == 'n' ? '\n' : c == 't' ? '\t' : c == 'r' ? '\r' : c;
}

/* Returns the next conversion's '%', or the end of the format. */
static const char *compile_literal(struct step *step, const char *at)
{
	__cleanup(writer_free) struct writer raw = {};

	for (; *at && (*at != '%' || at[1] == '%'); at++) {
		if (*at == '\\' && at[1])
			writer_char(&raw, unescape(*++at));
		else
			writer_char(&raw, *at == '%' ? *++at : *at);
	}
	if (!*at && raw.len && raw.buf[raw.len - 1] == '\n')
		raw.len--;
	write_escaped(&step->literal, raw.buf, raw.len);
	print_literal_seal(&step->literal);
	return at;
}

static enum step_kind kind_of_integer(const struct print_conversion *c)
{
	if (c->left || c->alternate || c->precision >= 0)
		return STEP_INTEGER;
	if (c->letter == 'x' && c->width <= (c->zeroes ? HEX_DIGITS_MAX : 0))
		return STEP_HEX;
	return strchr("diu", c->letter) && !c->width ? STEP_DECIMAL : STEP_INTEGER;
}

/* STEP_END if no step can do it. */
static enum step_kind kind_of(const struct print_conversion *c)
{
	if (c->letter == 's' && !c->star_width)
		return STEP_TEXT;
	if (print_conversion_is_integer(c) && !c->star_width && !c->star_precision)
		return kind_of_integer(c);
	if (c->letter != 'p' || c->star_precision)
		return STEP_END;
	if (c->extension && strchr("sSfF", c->extension))
		return STEP_FUNCTION;
	/* Network addresses, UUIDs and hex dumps. */
	return c->extension && strchr("iImMUh", c->extension) ? STEP_END : STEP_POINTER;
}

static const struct tep_print_arg *take_argument(struct print_pool *pool,
						 const struct tep_print_arg **next)
{
	static const struct tep_print_arg missing = { .type = TEP_PRINT_NULL };
	const struct tep_print_arg *arg = *next ?: &missing;

	pool->failed |= !*next;
	*next = arg->next;
	return arg;
}

static const char *compile_conversion(struct print_steps *steps, struct step *step, const char *at,
				      const struct tep_print_arg **next)
{
	struct print_pool *pool = &steps->pool;

	at = print_conversion_parse(at + 1, &step->conversion);
	if (step->conversion.is_long)
		step->conversion.unused_bits = 64 - 8 * tep_get_long_size(pool->format->tep);
	step->kind = kind_of(&step->conversion);
	pool->failed |= step->kind == STEP_END;
	/* libtraceevent ignores a pointer's width. */
	if (step->conversion.star_width)
		take_argument(pool, next);
	if (step->kind != STEP_TEXT || step->conversion.star_precision)
		step->value = print_value_compile(pool, take_argument(pool, next));
	if (step->kind == STEP_TEXT)
		step->text = print_text_compile(pool, take_argument(pool, next));
	return at + (step->kind == STEP_FUNCTION);
}

struct print_steps *print_steps_new(struct tep_event *format, struct machine *machine)
{
	struct print_steps *steps = NEW(struct print_steps);
	const struct tep_print_arg *next = format->print_fmt.args;
	const char *at = format->print_fmt.format;

	steps->pool.machine = machine;
	steps->pool.format = format;
	do {
		struct step step = {};

		at = compile_literal(&step, at);
		if (*at)
			at = compile_conversion(steps, &step, at, &next);
		vec_push(&steps->list, step);
		steps->room_bytes += step.literal.len + LITERAL_CHUNK + DIGITS_MAX;
	} while (vec_last(&steps->list)->kind != STEP_END);

	if (!steps->pool.failed)
		return steps;
	print_steps_free(steps);
	return NULL;
}

void print_steps_free(struct print_steps *steps)
{
	vec_for_each(step, &steps->list)
		writer_free(&step->literal);
	vec_free(&steps->list);
	print_pool_free(&steps->pool);
	free(steps);
}

static void write_address(struct writer *out, u64 address)
{
	writer_string(out, "0x");
	writer_commit(out, spill_hex(writer_reserve(out, DIGITS_MAX), address, 0));
}

static void write_pointer(struct writer *out, u64 address)
{
	if (address)
		write_address(out, address);
	else
		writer_string(out, "(nil)");
}

static void write_function(struct writer *out, struct kallsyms *kallsyms, char extension,
			   u64 address)
{
	u64 start;
	const char *name = kallsyms_name(kallsyms, address, &start);

	if (!name) {
		write_address(out, address);
		return;
	}
	write_escaped(out, name, strlen(name));
	if (extension == 'S' || extension == 'F') {
		writer_char(out, '+');
		write_address(out, address - start);
	}
}

static void write_text(struct writer *out, const struct step *step, struct print_bytes record)
{
	struct print_conversion starred;

	if (likely(!step->value)) {
		print_text(out, &step->conversion, step->text, record);
		return;
	}
	starred = step->conversion;
	starred.precision = print_value(step->value, record);
	print_text(out, &starred, step->text, record);
}

static void write_argument(const struct print_steps *steps, const struct step *step,
			   struct print_bytes record, struct writer *out)
{
	if (step->kind == STEP_TEXT)
		write_text(out, step, record);
	else if (step->kind == STEP_INTEGER)
		print_integer(out, &step->conversion, print_value(step->value, record));
	else if (step->kind == STEP_POINTER)
		write_pointer(out, print_value(step->value, record));
	else
		write_function(out, steps->pool.machine->kallsyms, step->conversion.extension,
			       print_value(step->value, record));
}

void print_steps_run(const struct print_steps *steps, struct print_bytes record, struct writer *out)
{
	char *at = writer_reserve(out, steps->room_bytes);

	for (const struct step *step = steps->list.at;; step++) {
		const struct print_conversion *c = &step->conversion;

		at = spill_literal(at, &step->literal);
		if (step->kind == STEP_HEX) {
			at = spill_hex(
				at, print_value(step->value, record) & UINT64_MAX >> c->unused_bits,
				c->width);
		} else if (step->kind == STEP_DECIMAL) {
			at = spill_integer(at, print_value(step->value, record), c->unused_bits,
					   c->letter != 'u');
		} else {
			writer_commit(out, at);
			if (step->kind == STEP_END)
				return;
			write_argument(steps, step, record, out);
			at = writer_reserve(out, steps->room_bytes);
		}
	}
}
