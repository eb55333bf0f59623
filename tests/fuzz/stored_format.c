// SPDX-License-Identifier: GPL-2.0-only
/* A format from a file, and a record of it: parsed, checked, printed and read field by field. */
#include "fuzz.h"

#include <kscope/script.h>
#include "event/machine.h"
#include "event/print/printer.h"
#include "event/stored.h"

/* libtraceevent 1.7.1 leaks a token in some of the formats that it fails to parse. */
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
	return "leak:tep_parse_event\nleak:tep_parse_format\n";
}

static const char head[] = "name: demo\nID: 1\nformat:\n"
			   "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
			   "\tfield:char s[8];\toffset:8;\tsize:8;\tsigned:0;\n"
			   "\tfield:int i;\toffset:16;\tsize:4;\tsigned:1;\n"
			   "\tfield:__data_loc char[] d;\toffset:20;\tsize:4;\tsigned:0;\n"
			   "\tfield:const char * p;\toffset:24;\tsize:8;\tsigned:0;\n"
			   "\tfield:u8 b[4];\toffset:32;\tsize:4;\tsigned:0;\n"
			   "\tfield:__rel_loc u32[] r;\toffset:36;\tsize:4;\tsigned:0;\n";

/* Each capital letter of the input stands for one of these, so that mutations keep to the grammar. */
static const char *const words['Z' - 'A' + 1] = {
	"REC->i",
	"REC->s",
	"REC->p",
	"REC->b",
	"REC->x",
	"__get_str(d)",
	"__get_rel_str(r)",
	"__get_dynamic_array(d)",
	"__get_rel_dynamic_array(r)",
	"__get_dynamic_array_len(d)",
	"__print_flags(",
	"__print_symbolic(",
	"__print_hex(",
	"__print_array(",
	"__get_bitmask(d)",
	"__get_cpumask(d)",
	"sizeof(",
	"(unsigned long)",
	"(u8 *)",
	"__builtin_expect(",
	"\tfield:",
	";\toffset:",
	";\tsize:",
	"\nprint fmt: ",
	"%pI",
	"%pS",
};

static void use(struct machine *machine, struct event *event, struct sample *sample)
{
	__cleanup(writer_free) struct writer out = {};
	struct printer *printer = printer_new(event, machine);
	__autovec value_names_vec lists = {};
	__autovec field_vec fields = {};

	printer_text(printer, sample, 0, &out);
	printer_json_open(printer, sample, &out);
	assert(!memchr(out.buf, '\033', out.len));
	printer_free(printer);
	event_list_fields(event, &fields);
	vec_for_each(field, &fields)
		assert(field_read(field, &sample->input).type != FIELD_ABSENT);
	event_list_value_names(event, &lists);
	vec_for_each(list, &lists)
		value_names_find(list, &sample->input, 1);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	__cleanup(stored_free) struct stored file = { xstrdup("file") };
	__cleanup(machine_freep) struct machine *machine = machine_new(NULL);
	struct stored_event *stored = stored_add_event(&file);
	__cleanup(events_free) event_vec events = {};
	__autoerror struct error err = {};
	struct writer text = {};
	u8 record[48];

	fuzz_take(&data, &size, record, sizeof(record));
	/* Seeds are text, and a dynamic field is whole only with small numbers. */
	for (size_t i = 0; i < sizeof(record); i++)
		record[i] -= '0';
	writer_string(&text, head);
	for (const u8 *at = data; at < data + size; at++)
		if (*at >= 'A' && *at <= 'Z')
			writer_string(&text, words[*at - 'A']);
		else
			writer_char(&text, (char)*at);
	writer_text(&text);
	*stored = (struct stored_event){ xstrdup("test:demo"), xstrdup("test:demo"),
					 .format = text.buf };
	machine->stored = &file;
	machine_go_offline(machine);
	if (!fuzz_accepted(events_add_stored(machine, stored, &events, &err), &err))
		return 0;

	struct sample sample = { events.at[0], .record = record, .record_size = sizeof(record) };

	if (stored_record_is_whole(&sample))
		use(machine, events.at[0], &sample);
	return 0;
}
