// SPDX-License-Identifier: GPL-2.0-only
/* Picks the best way to print an event's fields: steps, else libtraceevent, else name=value. */
#include "event/print/printer.h"

#include "event/fields.h"
#include "event/print/conversion.h"
#include "event/print/fallback.h"
#include "event/print/fields.h"
#include "event/print/head.h"
#include "event/print/steps.h"

struct printer {
	const struct event *event;
	struct machine *machine;

	/* Most events of a glob never fire, so these wait for the first hit. */
	struct print_heads *text_heads, *json_heads;
	struct print_fields *fields;
	struct print_steps *steps;
	struct print_fallback *fallback;
};

struct printer *printer_new(const struct event *event, struct machine *machine)
{
	struct printer *printer = NEW(struct printer);

	printer->event = event;
	printer->machine = machine;
	return printer;
}

void printer_free(struct printer *printer)
{
	if (!printer)
		return;
	if (printer->fields)
		print_fields_free(printer->fields);
	if (printer->steps)
		print_steps_free(printer->steps);
	if (printer->fallback)
		print_fallback_free(printer->fallback);
	if (printer->text_heads)
		print_heads_free(printer->text_heads);
	if (printer->json_heads)
		print_heads_free(printer->json_heads);
	free(printer);
}

static struct print_heads *prepare(struct printer *printer)
{
	if (!printer->fields && printer->event->format)
		printer->fields = print_fields_new(printer->event->format);
	return print_heads_new(printer->event->full_name, printer->machine->comms);
}

/* libtraceevent knows neither %c nor %pb, and gives the conversions after them the wrong values. */
static bool would_mislead(const char *format)
{
	struct print_conversion c;

	for (const char *at = format; (at = strchr(at, '%'));) {
		at = print_conversion_parse(at + 1, &c);
		if (c.letter == 'c' || c.extension == 'b')
			return true;
	}
	return false;
}

static void compile(struct printer *printer)
{
	struct tep_event *format = printer->event->format;

	/* A record of ftrace:bprint names a format of its own, which nothing has checked. */
	if (format->flags & (TEP_EVENT_FL_FAILED | TEP_EVENT_FL_ISBPRINT) ||
	    !format->print_fmt.format || would_mislead(format->print_fmt.format))
		return;
	/* No print format can show a floating-point number. */
	for (const struct tep_format_field *field = format->format.fields; field;
	     field = field->next)
		if (field_is_floating(field))
			return;
	printer->steps = print_steps_new(format, printer->machine);
	if (!printer->steps)
		printer->fallback = print_fallback_new(printer->event, printer->machine);
}

static bool write_formatted(struct printer *printer, struct print_bytes record, struct writer *out)
{
	if (unlikely(!print_fields_complete(printer->fields, record)))
		return false;
	if (unlikely(!printer->steps))
		return printer->fallback && print_fallback_run(printer->fallback, record, out);
	print_steps_run(printer->steps, record, out);
	return true;
}

void printer_text(struct printer *printer, const struct sample *sample, u64 wall_ns,
		  struct writer *out)
{
	struct print_bytes record = { sample->record, sample->record_size };

	if (unlikely(!printer->text_heads)) {
		printer->text_heads = prepare(printer);
		compile(printer);
	}
	print_head_text(printer->text_heads, sample, wall_ns, out);
	if (unlikely(sample->foreign) || !write_formatted(printer, record, out))
		print_fields_text(printer->fields, record, out);
	writer_char(out, '\n');
}

void printer_json_open(struct printer *printer, const struct sample *sample, struct writer *out)
{
	struct print_bytes record = { sample->record, sample->record_size };

	if (unlikely(!printer->json_heads))
		printer->json_heads = prepare(printer);
	print_head_json(printer->json_heads, sample, out);
	print_fields_json(printer->fields, record, out);
	writer_char(out, '}');
}

static void write_given(const struct event_field *field, bool json, struct writer *out)
{
	if (json) {
		write_json_string(out, field->name, strlen(field->name));
		writer_char(out, ':');
	} else {
		writer_string(out, field->before);
	}
	if (field->text)
		(json ? write_json_string : write_escaped)(out, field->text, strlen(field->text));
	else if (field->hex && !json)
		writer_commit(out, put_hex(writer_reserve(out, DIGITS_MAX), field->number));
	else
		writer_u64(out, field->number);
	if (field->after && !json)
		writer_string(out, field->after);
}

void printer_given(struct printer *printer, const struct sample *sample, u64 wall_ns,
		   const struct event_field *fields, bool json, struct writer *out)
{
	struct print_heads **heads = json ? &printer->json_heads : &printer->text_heads;

	if (unlikely(!*heads))
		*heads = prepare(printer);
	if (json)
		print_head_json(*heads, sample, out);
	else
		print_head_text(*heads, sample, wall_ns, out);
	for (const struct event_field *field = fields; field->name; field++) {
		if (json && field != fields)
			writer_char(out, ',');
		write_given(field, json, out);
	}
	writer_char(out, json ? '}' : '\n');
}
