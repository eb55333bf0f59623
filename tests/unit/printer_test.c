// SPDX-License-Identifier: GPL-2.0-only
/* Event lines and JSON events with known answers. */
#include "unit.h"

#include <event-parse.h>

#include "event/print/steps.h"
#include "event/print/printer.h"
#include "event/formats.h"
#include "target/comms.h"
#include "event/machine.h"

#define TID 4242
#define NOON_NS (UINT64_C(1798200000) * NSEC_PER_SEC) /* 2026-12-25 12:00:00 UTC */

struct record {
	u16 type;
	u8 flags, preempt_count;
	s32 pid;
	char name[8];
	s32 delta;
	u32 path;
	u64 address;
	s16 pair[2];
	u8 bytes[4];
	u32 words, note;
	char path_data[8];
	u32 words_data[2];
	char note_data[8];
};

static const char layout[] =
	"name: demo\nID: 1\nformat:\n"
	"\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
	"\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"
	"\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;\n"
	"\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
	"\tfield:char name[8];\toffset:8;\tsize:8;\tsigned:0;\n"
	"\tfield:int delta;\toffset:16;\tsize:4;\tsigned:1;\n"
	"\tfield:__data_loc char[] path;\toffset:20;\tsize:4;\tsigned:0;\n"
	"\tfield:void * address;\toffset:24;\tsize:8;\tsigned:0;\n"
	"\tfield:short pair[2];\toffset:32;\tsize:4;\tsigned:1;\n"
	"\tfield:u8 bytes[4];\toffset:36;\tsize:4;\tsigned:0;\n"
	"\tfield:__data_loc u32[] words;\toffset:40;\tsize:4;\tsigned:0;\n"
	"\tfield:__rel_loc char[] note;\toffset:44;\tsize:4;\tsigned:0;\n\n";

struct fixture {
	struct machine *machine;
	struct event event;
	struct printer *printer;
	struct record record;
	struct sample sample;
	u64 wall_ns;
	struct writer out;
};

static int set_up(void **state)
{
	struct fixture *f = *state = NEW(struct fixture);

	f->machine = machine_new(NULL);
	comms_set(f->machine->comms, TID, "known");
	f->event.full_name = "test:demo";
	f->printer = printer_new(&f->event, f->machine);
	f->record = (struct record){
		.type = 999, /* not the format's ID, as with a probe */
		.name = "x",
		.delta = -5,
		.path = 5 << 16 | offsetof(struct record, path_data),
		.address = UINT64_MAX,
		.pair = { -32768, 7 },
		.bytes = { 127, 0, 0, 255 },
		.words = 8 << 16 | offsetof(struct record, words_data),
		.note = 3 << 16 | 16,
		.path_data = "/tmp",
		.words_data = { 1, 4000000000 },
		.note_data = "hi",
	};
	f->sample = (struct sample){ .event = &f->event,
				     .time_ns = 812345678901,
				     .record = &f->record,
				     .record_size = sizeof(f->record),
				     .cpu = 1,
				     .pid = 40,
				     .tid = TID };
	f->wall_ns = NOON_NS + 123456789;
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *f = *state;

	printer_free(f->printer);
	machine_free(f->machine);
	writer_free(&f->out);
	free(f);
	return 0;
}

static struct fixture *with_format(void **state, const char *print_format)
{
	struct fixture *f = *state;
	__autofree char *text = xasprintf("%sprint fmt: %s\n", layout, print_format);

	tep_parse_format(f->machine->tep, &f->event.format, text, strlen(text), "test");
	assert_non_null(f->event.format);
	return f;
}

static const char *line_of(struct fixture *f)
{
	f->out.len = 0;
	printer_text(f->printer, &f->sample, f->wall_ns, &f->out);
	return writer_text(&f->out);
}

static const char *fields_of(struct fixture *f)
{
	return strstr(line_of(f), "test:demo: ") + strlen("test:demo: ");
}

static const char *json_of(struct fixture *f)
{
	f->out.len = 0;
	printer_json_open(f->printer, &f->sample, &f->out);
	return writer_text(&f->out);
}

static void a_line_has_fixed_columns(void **state)
{
	struct fixture *f = with_format(state, "\"name=%s delta=%d\", REC->name, REC->delta");

	f->record.flags = 0x01;
	f->record.preempt_count = 2;
	assert_string_equal(line_of(f), "2026-12-25 12:00:00.123456            known   4242 d..2. "
					"[001] 812.345678: test:demo: name=x delta=-5\n");
}

static void nothing_of_one_line_lingers_in_the_next(void **state)
{
	struct fixture *f = with_format(state, "\"\"");

	assert_contains(line_of(f), ":00.123456            known   4242 ..... [001] 812.345678: ");
	f->sample.time_ns = 812000001000;
	f->wall_ns = NOON_NS + 999999999;
	assert_contains(line_of(f), ":00.999999            known   4242 ..... [001] 812.000001: ");
	f->wall_ns++;
	assert_contains(line_of(f), "12:00:01.000000 ");
	f->sample.time_ns = 1000 * NSEC_PER_SEC;
	assert_contains(line_of(f), "[001] 1000.000000: ");
	f->sample.cpu = 1023;
	assert_contains(line_of(f), "[1023] ");
	assert_contains(json_of(f), "\"cpu\":1023,\"pid\":40,\"tid\":4242,\"comm\":\"known\"");
	comms_set(f->machine->comms, TID, "renamed");
	assert_contains(line_of(f), ".000000          renamed   4242 ");
	assert_contains(json_of(f), "\"comm\":\"renamed\"");
	comms_set(f->machine->comms, 4194303, "renamed");
	f->sample.tid = 4194303;
	assert_contains(line_of(f), " renamed 4194303 ");
	assert_contains(json_of(f), "\"tid\":4194303,");
	f->sample.pid = 41;
	assert_contains(json_of(f), "\"pid\":41,");
}

static void latency_flags_read_as_in_ftrace(void **state)
{
	static const struct {
		u8 flags, preempt_count;
		const char *text;
	} cases[] = {
		{ 0x00, 0x00, " ..... " }, { 0x80, 0x00, " b.... " }, { 0x81, 0x01, " D..1. " },
		{ 0x04, 0x10, " .n..1 " }, { 0x20, 0xfa, " .p.af " }, { 0x25, 0x00, " dN... " },
		{ 0x02, 0x00, " .l... " }, { 0x06, 0x00, " .b... " }, { 0x22, 0x00, " .L... " },
		{ 0x26, 0x00, " .B... " }, { 0x10, 0x00, " ..s.. " }, { 0x09, 0x00, " d.h.. " },
		{ 0x18, 0x00, " ..H.. " }, { 0x50, 0x00, " ..z.. " }, { 0x48, 0x00, " ..Z.. " },
	};
	struct fixture *f = with_format(state, "\"\"");

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		f->record.flags = cases[i].flags;
		f->record.preempt_count = cases[i].preempt_count;
		assert_contains(line_of(f), cases[i].text);
	}
}

static void hostile_text_is_escaped(void **state)
{
	struct fixture *f = with_format(
		state, "\"%s\\t%s %s\\n\", REC->name, __get_str(path), __get_rel_str(note)");

	comms_set(f->machine->comms, TID, "\033[2J\n\"");
	memcpy(f->record.name, "no\rend\xff!", 8);
	memcpy(f->record.path_data, "\xc2\x9b\xc3\xa9", 4);
	assert_contains(line_of(f), ".123456       \\x1b[2J\\n\"   4242 ");
	assert_string_equal(fields_of(f), "no\\rend\\xff!\\t\\xc2\\x9b\xc3\xa9 hi\n");
	assert_contains(json_of(f), "\"comm\":\"\\u001b[2J\\n\\\"\"");
	assert_contains(json_of(f), "\"name\":\"no\\rend\xef\xbf\xbd!\"");
	assert_contains(json_of(f), "\"path\":\"\\u009b\xc3\xa9\"");
}

static void a_hostile_byte_is_escaped_wherever_it_stands(void **state)
{
	struct fixture *f = with_format(state, "\"%s\", __get_str(path)");
	char *path = (char *)&f->record + offsetof(struct record, path_data);

	f->record.path = 24 << 16 | offsetof(struct record, path_data);
	for (int len = 0; len < 20; len++) {
		__autofree char *plain = xasprintf("%.*s\n", len, "abcdefghijklmnopqrst");
		__autofree char *escaped = xasprintf("%.*s\\x%x\n", len, plain, 0x7f + len % 2);

		memset(path, 0, 24);
		memcpy(path, plain, len);
		assert_string_equal(fields_of(f), plain);
		path[len] = 0x7f + len % 2;
		assert_string_equal(fields_of(f), escaped);
	}
}

static void flags_symbols_and_choices_are_named(void **state)
{
	struct fixture *f = with_format(
		state,
		"\"%s %s %-4s|%.*s 100%%\", "
		"__print_flags(REC->delta, \"|\", { 3, \"AB\" }, { 1, \"A\" }, { 4, \"C\" }), "
		"__print_symbolic(REC->delta, { 1, \"one\" }), "
		"REC->delta & 4 ? \"yes\" : \"no\", REC->delta, __get_str(path)");

	f->record.delta = 1;
	assert_string_equal(fields_of(f), "A one no  |/ 100%\n");
	f->record.delta = 0x17;
	assert_string_equal(fields_of(f), "AB|C|0x10 0x17 yes |/tmp 100%\n");
}

static void division_by_zero_gives_zero(void **state)
{
	struct fixture *f = with_format(state, "\"%d %d\", 7 / REC->delta, 7 % REC->delta");

	f->record.delta = 2;
	assert_string_equal(fields_of(f), "3 1\n");
	f->record.delta = 0;
	assert_string_equal(fields_of(f), "0 0\n");
}

static void an_unparsable_format_gives_names_and_values(void **state)
{
	struct fixture *f = with_format(state, "\"%s\", kernel_helper(REC->delta)");

	assert_string_equal(fields_of(f), "name=x delta=-5 path=/tmp address=0xffffffffffffffff "
					  "pair=[-32768,7] bytes=[127,0,0,255] "
					  "words=[1,4000000000] note=hi\n");
}

static void json_has_every_field_by_its_type(void **state)
{
	assert_string_equal(json_of(with_format(state, "\"\"")),
			    "{\"type\":\"event\",\"time_ns\":812345678901,\"cpu\":1,\"pid\":40,"
			    "\"tid\":4242,\"comm\":\"known\",\"event\":\"test:demo\",\"fields\":{"
			    "\"name\":\"x\",\"delta\":-5,\"path\":\"/tmp\","
			    "\"address\":18446744073709551615,\"pair\":[-32768,7],"
			    "\"bytes\":[127,0,0,255],\"words\":[1,4000000000],\"note\":\"hi\"}");
}

static void what_a_record_lacks_is_shown_as_missing(void **state)
{
	struct fixture *f = with_format(state, "\"%s\", __get_str(path)");

	f->record.path += 100 << 16;
	assert_contains(fields_of(f), "name=x delta=-5 path=? address=0xffffffffffffffff ");
	f->sample.record_size = offsetof(struct record, path);
	assert_string_equal(fields_of(f),
			    "name=x delta=-5 path=? address=? pair=? bytes=? words=? note=?\n");
	assert_contains(json_of(f), "\"delta\":-5,\"path\":null,\"address\":null,");
	f->sample.record = NULL;
	f->sample.record_size = 0;
	assert_contains(line_of(f), " ..... [001] 812.345678: test:demo: name=? delta=? ");
}

static void libtraceevent_prints_what_steps_cannot(void **state)
{
	struct fixture *f = *state;
	__autoerror struct error err = {};
	char record[256] = {};

	assert_int_equal(machine_load_format(f->machine, "sock", "inet_sock_set_state",
					     &f->event.format, &err),
			 0);
	memcpy(record + tep_find_field(f->event.format, "saddr")->offset, (u8[]){ 10, 0, 0, 1 }, 4);
	f->sample.record = record;
	f->sample.record_size = sizeof(record);
	assert_contains(fields_of(f), " saddr=10.0.0.1 daddr=0.0.0.0 ");
}

/* Of any length and sign, or next to a power of ten. */
static u64 edgy_number(u64 *seed)
{
	u64 power = 1;

	if (random_below(seed, 4))
		return (s64)random_next(seed) >> random_below(seed, 64);
	for (u64 zeroes = random_below(seed, 20); zeroes; zeroes--)
		power *= 10;
	return power - random_below(seed, 2);
}

static void integers_come_out_as_from_printf(void **state)
{
	static const char *const flags[] = { "", "", "", "", "0", "0", "-", "#", "#0", "-#", "-0" };
	static const char *const widths[] = { "", "", "", "1", "3", "8", "16", "17", "30" };
	static const char *const precisions[] = { "", "", "", "", ".", ".1", ".5", ".25" };
	static const char *const lengths[] = { "", "hh", "h", "l", "ll", "z" };
	struct fixture *f = with_format(state, "\"\", REC->address");
	struct tep_event format = *f->event.format;
	struct print_bytes record = { (char *)&f->record, sizeof(f->record) };
	u64 seed = 1;

#define PICK(array) array[random_below(&seed, ARRAY_SIZE(array))]
	for (int i = 0; i < 20000; i++) {
		__autofree char *conversion =
			xasprintf("%%%s%s%s%s%c", PICK(flags), PICK(widths), PICK(precisions),
				  PICK(lengths), "diuxXo"[i % 6]);
		struct print_steps *steps;
		char expected[64];

		format.print_fmt.format = conversion;
		steps = print_steps_new(&format, NULL);
		for (int n = 0; n < 10; n++) {
			f->record.address = edgy_number(&seed);
			snprintf(expected, sizeof(expected), conversion, f->record.address);
			f->out.len = 0;
			print_steps_run(steps, record, &f->out);
			if (!streq(writer_text(&f->out), expected))
				fail_msg("%s gave '%s', not '%s'", conversion, f->out.buf,
					 expected);
		}
		print_steps_free(steps);
	}
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_line_has_fixed_columns),
		TEST(nothing_of_one_line_lingers_in_the_next),
		TEST(latency_flags_read_as_in_ftrace),
		TEST(hostile_text_is_escaped),
		TEST(a_hostile_byte_is_escaped_wherever_it_stands),
		TEST(flags_symbols_and_choices_are_named),
		TEST(division_by_zero_gives_zero),
		TEST(an_unparsable_format_gives_names_and_values),
		TEST(json_has_every_field_by_its_type),
		TEST(what_a_record_lacks_is_shown_as_missing),
		TEST(libtraceevent_prints_what_steps_cannot),
		TEST(integers_come_out_as_from_printf),
	};

	setenv("TZ", "UTC", 1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
