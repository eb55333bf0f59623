// SPDX-License-Identifier: GPL-2.0-only
/* The conversions of a print format, applied to a record of the input's bytes. */
#include "fuzz.h"

#include <event-parse.h>

#include "event/machine.h"
#include "event/print/printer.h"

static const char layout[] = "name: demo\nID: 1\nformat:\n"
			     "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
			     "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
			     "\tfield:char name[8];\toffset:8;\tsize:8;\tsigned:0;\n"
			     "\tfield:int delta;\toffset:16;\tsize:4;\tsigned:1;\n"
			     "\tfield:__data_loc char[] path;\toffset:20;\tsize:4;\tsigned:0;\n"
			     "\tfield:void * address;\toffset:24;\tsize:8;\tsigned:0;\n"
			     "\tfield:u8 bytes[4];\toffset:32;\tsize:4;\tsigned:0;\n"
			     "\tfield:__rel_loc char[] note;\toffset:36;\tsize:4;\tsigned:0;\n\n";

/* Their grammar is libtraceevent's to parse, so the input only chooses among them. */
static const char *const arguments[] = {
	"REC->delta",
	"REC->name",
	"REC->address",
	"REC->bytes",
	"__get_str(path)",
	"__get_rel_str(note)",
	"REC->delta / REC->common_pid",
	"REC->address >> REC->delta",
	"REC->bytes[REC->delta]",
	"REC->delta ? REC->name : \"none\"",
	"__print_flags(REC->delta, \"|\", { 1, \"A\" }, { 6, \"B\" })",
	"__print_symbolic(REC->address, { 0, \"zero\" }, { -1, \"all\" })",
	"__print_hex(REC->bytes, REC->delta)",
	"__print_array(REC->bytes, REC->delta, 1)",
};

static void write_format(const u8 choices[4], const char *text, struct writer *format)
{
	writer_printf(format, "%sprint fmt: \"%s\"", layout, text);
	for (int i = 0; i < 4 && choices[i] != ' '; i++)
		writer_printf(format, ", %s", arguments[choices[i] % ARRAY_SIZE(arguments)]);
	writer_char(format, '\n');
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	__cleanup(writer_free) struct writer format = {}, out = {};
	__cleanup(machine_freep) struct machine *machine = machine_new(NULL);
	struct event event = { .full_name = "test:demo" };
	__autofree char *text = NULL;
	u8 choices[4], record[48];
	struct printer *printer;

	fuzz_take(&data, &size, choices, sizeof(choices));
	fuzz_take(&data, &size, record, sizeof(record));
	text = xstrndup((const char *)data, size);
	write_format(choices, text, &format);
	if (strchr(text, '"') ||
	    tep_parse_format(machine->tep, &event.format, format.buf, format.len, "test"))
		return FUZZ_REJECT;

	printer = printer_new(&event, machine);
	const struct sample sample = { &event, .record = record, .record_size = sizeof(record) };

	printer_text(printer, &sample, 0, &out);
	printer_json_open(printer, &sample, &out);
	assert(!memchr(out.buf, '\033', out.len));
	printer_free(printer);
	return 0;
}
