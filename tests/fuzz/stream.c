// SPDX-License-Identifier: GPL-2.0-only
/* What pull= reads: frames, formats, and records that become this kernel's and are printed. */
#include "fuzz.h"

#include <event-parse.h>
#include <tracefs.h>

#include <kscope/script.h>
#include "event/event.h"
#include "event/layout.h"
#include "event/machine.h"
#include "event/print/printer.h"
#include "source/recording/stream.h"

/* One of this kernel's events. It is kept from one input to the next. */
struct local {
	struct event *event;
	struct writer format;
	struct printer *printer;
	field_vec fields;
};

struct binding {
	const struct local *local; /* NULL if there is no such event here */
	struct translation *translation;
};

typedef VEC(struct binding) binding_vec;

/* The parser would take too long over a glob or a misspelling. */
static bool is_tracepoint(const char *name)
{
	char system[64], event[128];
	int len = 0;

	return sscanf(name, "%63[a-z0-9_]:%127[a-z0-9_]%n", system, event, &len) == 2 &&
	       !name[len] && tracefs_event_file_exists(NULL, system, event, "id");
}

static const struct local *find_local(const char *name)
{
	static const char *const profilers[] = { NULL };
	static VEC(struct local *) locals;
	static struct machine *machine;
	static event_vec events;
	__autoerror struct error err = {};
	struct local *local;

	vec_for_each(each, &locals)
		if (streq((*each)->event->full_name, name))
			return *each;
	machine = machine ?: machine_new(NULL);
	if (!is_tracepoint(name) ||
	    events_parse(&(struct event_parser){ machine, profilers }, name, 0, &events, &err) < 0)
		return NULL;
	local = NEW(struct local);
	local->event = *vec_last(&events);
	local->printer = printer_new(local->event, machine);
	event_write_format(local->event, &local->format, &err);
	writer_text(&local->format);
	event_list_fields(local->event, &local->fields);
	vec_push(&locals, local);
	return local;
}

static int bind_event(const char *text, binding_vec *bindings, struct error *err)
{
	const char *format = strchrnul(text, '\n');
	__autofree char *name = xstrndup(text, format - text);
	struct binding binding = { find_local(name) };
	int r = 0;

	if (binding.local)
		r = translation_new(format, binding.local->format.buf, &binding.translation, err);
	if (r == 0)
		vec_push(bindings, binding);
	return r;
}

static void show(const struct local *local, struct sample *sample, u64 wall_ns)
{
	__cleanup(writer_free) struct writer out = {};

	/* Any sender can claim to have this kernel's print format. */
	printer_text(local->printer, sample, wall_ns, &out);
	sample->foreign = true;
	printer_text(local->printer, sample, wall_ns, &out);
	printer_json_open(local->printer, sample, &out);
	assert(!memchr(out.buf, '\033', out.len));
	vec_for_each(field, &local->fields) {
		struct field_value value = field_read(field, &sample->input);

		assert(value.type != FIELD_ABSENT);
		if (value.len)
			writer_bytes(&out, value.bytes, value.len);
	}
}

static int take_sample(const struct binding *binding, const struct stream_item *item,
		       struct error *err)
{
	const struct stream_sample *sent = &item->sample;
	__cleanup(writer_free) struct writer translated = {};
	struct sample sample = { binding->local->event, .time_ns = sent->stamp, .pulled = true };
	__autofree char *record = NULL;
	int r = translate(binding->translation, item->data, sent->record_size, &translated, err);

	if (r < 0)
		return r;
	/* A block of its own, so that a read past its end is caught. */
	record = memcpy(xcalloc(translated.len, 1), translated.buf, translated.len);
	sample.input = (struct expr_input){ record,    translated.len, (int)sent->cpu,
					    sent->pid, sent->tid,      .comm = sent->comm };
	show(binding->local, &sample, sent->wall_ns);
	return 0;
}

static int read_stream(const char *bytes, size_t left, binding_vec *bindings, struct error *err)
{
	struct stream_parser parser = {};
	struct stream_item item;
	ssize_t taken;

	while ((taken = stream_parse(&parser, bytes, left, &item, err)) > 0) {
		int r = 0;

		assert((size_t)taken <= left);
		assert(item.type != STREAM_SAMPLE || item.sample.event < bindings->len);
		bytes += taken;
		left -= taken;
		if (item.type == STREAM_EVENT)
			r = bind_event(item.data, bindings, err);
		else if (item.type == STREAM_SAMPLE && bindings->at[item.sample.event].local)
			r = take_sample(&bindings->at[item.sample.event], &item, err);
		if (r < 0)
			return r;
	}
	return taken < 0 ? (int)taken : stream_check_end(&parser, left, err);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	__autovec binding_vec bindings = {};
	__autoerror struct error err = {};

	fuzz_accepted(read_stream((const char *)data, size, &bindings, &err), &err);
	vec_for_each(binding, &bindings)
		translation_freep(&binding->translation);
	return 0;
}
