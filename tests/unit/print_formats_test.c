// SPDX-License-Identifier: GPL-2.0-only
/* The printer against libtraceevent, on constructed records for every tracepoint of this kernel. */
#include "unit.h"

#include <fnmatch.h>
#include <tracefs.h>

#include "event/print/fallback.h"
#include "event/print/steps.h"
#include "event/print/printer.h"
#include "event/formats.h"
#include "event/stored.h"
#include "event/machine.h"

#define RECORDS_PER_FILL 8
#define DYNAMIC_BYTES_MAX 40
#define CODE_ADDRESSES 200

enum fill { ZEROES, ONES, SMALL, ONE_BIT, ADDRESSES, RANDOM, MIXED, NR_FILLS };

struct fixture {
	struct machine *machine;
	struct tep_handle *reference; /* shares nothing with the printer's */
	string_vec names;
	VEC(struct tep_event *) formats;
	VEC(u64) addresses; /* of kernel functions and constant strings */
};

/* libtraceevent 1.7.1 leaks a token in some of the formats that it fails to parse. */
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
	return "leak:tep_parse_event\nleak:tep_parse_format\n";
}

static char *resolve(void *kallsyms, unsigned long long *address, char **module)
{
	u64 start = 0;
	const char *name = kallsyms_name(kallsyms, *address, &start);

	*address = start;
	return (char *)name;
}

static void read_addresses(struct fixture *f, const char *path, size_t most)
{
	__cleanup(fclosep) FILE *file = fopen(path, "re");
	__autofree char *line = NULL;
	size_t size;

	assert_non_null(file);
	while (most && getline(&line, &size, file) > 0) {
		u64 address = strtoull(line, NULL, 16);

		if ((s64)address < 0) {
			vec_push(&f->addresses, address);
			most--;
		}
	}
}

static void load_format(struct fixture *f, const char *full_name)
{
	const char *name = strchr(full_name, ':') + 1;
	__autofree char *system = xstrndup(full_name, name - 1 - full_name);
	int size;
	__autofree char *text = tracefs_event_file_read(NULL, system, name, "format", &size);
	__autoerror struct error err = {};
	struct tep_event *format;

	/* Somebody else's probe may have gone since the events were listed. */
	if (!text || machine_load_format(f->machine, system, name, &format, &err) < 0) {
		assert_false(tracefs_event_file_exists(NULL, system, name, "format"));
		return;
	}
	tep_parse_event(f->reference, text, size, system);
	vec_push(&f->formats, format);
	vec_push(&f->names, xstrdup(full_name));
}

static int set_up(void **state)
{
	struct fixture *f = *state = NEW(struct fixture);
	__cleanup(string_vec_free) string_vec names = {};
	__autoerror struct error err = {};
	__autofree char *strings_path = NULL, *strings = NULL;

	f->machine = machine_new(NULL);
	f->reference = tep_alloc();
	tep_set_long_size(f->reference, sizeof(long));
	tep_set_function_resolver(f->reference, resolve, f->machine->kallsyms);
	if (tracefs_list_events(&names, &err) < 0)
		fail_msg("%s", err.text);
	vec_for_each(name, &names)
		load_format(f, *name);

	strings_path = xasprintf("%s/printk_formats", tracefs_tracing_dir());
	strings = tracefs_instance_file_read(NULL, "printk_formats", NULL);
	tep_parse_printk_formats(f->reference, strings);
	read_addresses(f, strings_path, SIZE_MAX);
	read_addresses(f, "/proc/kallsyms", CODE_ADDRESSES);
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *f = *state;

	machine_free(f->machine);
	tep_free(f->reference);
	string_vec_free(&f->names);
	vec_free(&f->formats);
	vec_free(&f->addresses);
	free(f);
	return 0;
}

static u64 make_word(const struct fixture *f, enum fill fill, u64 *seed)
{
	switch (fill == MIXED ? random_below(seed, MIXED) : fill) {
	case ZEROES:
		return 0;
	case ONES:
		return UINT64_MAX;
	case SMALL:
		return random_below(seed, 18);
	case ONE_BIT:
		return UINT64_C(1) << random_below(seed, 33);
	case ADDRESSES:
		return f->addresses.at[random_below(seed, f->addresses.len)] +
		       random_below(seed, 2);
	default:
		return random_next(seed);
	}
}

static void fill_bytes(const struct fixture *f, char *at, size_t size, enum fill fill, u64 *seed)
{
	for (size_t done = 0; done < size; done += sizeof(u64)) {
		u64 word = make_word(f, fill, seed);

		memcpy(at + done, &word, MIN(size - done, sizeof(word)));
	}
}

/* Like a string from the kernel, the data is empty or ends in a NUL. */
static u32 append_data(const struct fixture *f, struct writer *record, enum fill fill, u64 *seed)
{
	size_t offset = record->len, len = random_below(seed, DYNAMIC_BYTES_MAX / 8 + 1) * 8;

	writer_repeat(record, '\0', len);
	fill_bytes(f, record->buf + offset, len ? len - 1 : 0, fill, seed);
	return len << 16 | offset;
}

static void make_record(const struct fixture *f, const struct tep_event *format, enum fill fill,
			u64 *seed, struct writer *record)
{
	const struct tep_format_field *field;
	u64 common = format->id;

	record->len = 0;
	writer_bytes(record, &common, sizeof(common));
	for (field = format->format.fields; field; field = field->next) {
		size_t end = field->offset + (field->size ?: DYNAMIC_BYTES_MAX);

		writer_repeat(record, '\0', MAX(end, record->len) - record->len);
		fill_bytes(f, record->buf + field->offset, end - field->offset, fill, seed);
	}
	for (field = format->format.fields; field; field = field->next) {
		u32 location;

		if (!(field->flags & TEP_FIELD_IS_DYNAMIC))
			continue;
		location = append_data(f, record, fill, seed);
		if (field->flags & TEP_FIELD_IS_RELATIVE)
			location -= field->offset + field->size;
		memcpy(record->buf + field->offset, &location, sizeof(location));
	}
	/* libtraceevent may read beyond a record, where the printer shows it zeroes. */
	memset(writer_reserve(record, 16 * record->len), 0, 16 * record->len);
}

static void write_reference(const struct fixture *f, const struct tep_event *format,
			    const struct writer *record, struct writer *out)
{
	bool newline = fnmatch("*\n", format->print_fmt.format, 0) == 0 ||
		       fnmatch("*\\n", format->print_fmt.format, FNM_NOESCAPE) == 0;
	struct trace_seq text;

	trace_seq_init(&text);
	tep_print_event(f->reference, &text,
			&(struct tep_record){ .data = record->buf, .size = record->len }, "%s",
			TEP_PRINT_INFO);
	write_escaped(out, text.buffer, text.len - newline);
	writer_char(out, '\n');
	trace_seq_destroy(&text);
}

/* Returns how many records were compared: those that would crash libtraceevent cannot be. */
static unsigned int compare_event(const struct fixture *f, struct tep_event *format, char *name)
{
	struct event event = { .full_name = name, .format = format };
	struct printer *printer = printer_new(&event, f->machine);
	struct print_fallback *guard = print_fallback_new(&event, f->machine);
	__cleanup(writer_free) struct writer record = {}, line = {}, expected = {};
	unsigned int compared = 0;
	u64 seed = strlen(name);

	for (int i = 0; guard && i < NR_FILLS * RECORDS_PER_FILL; i++) {
		const char *fields;

		make_record(f, format, i % NR_FILLS, &seed, &record);
		line.len = 0;
		printer_text(printer,
			     &(struct sample){ .record = record.buf, .record_size = record.len }, 0,
			     &line);
		if (!print_fallback_run(guard, (struct print_bytes){ record.buf, record.len },
					&expected))
			continue;
		expected.len = 0;
		write_reference(f, format, &record, &expected);
		fields = strstr(writer_text(&line), name) + strlen(name) + strlen(": ");
		if (!streq(fields, writer_text(&expected))) {
			print_error("%s\n  printed  %s  expected %s", name, fields, expected.buf);
			compared = 0;
			break;
		}
		compared++;
	}
	if (guard)
		print_fallback_free(guard);
	printer_free(printer);
	return compared;
}

static bool has_usable_format(const struct tep_event *format)
{
	return !(format->flags & (TEP_EVENT_FL_FAILED | TEP_EVENT_FL_ISBPRINT));
}

static bool is_misprinted(const struct tep_event *format)
{
	return strstr(format->print_fmt.format, "%c") || strstr(format->print_fmt.format, "*pb");
}

static void what_libtraceevent_misprints_is_shown_by_field(void **state)
{
	const struct fixture *f = *state;
	unsigned int seen = 0;

	for (size_t i = 0; i < f->formats.len; i++) {
		struct event event = { .full_name = f->names.at[i], .format = f->formats.at[i] };
		__cleanup(writer_free) struct writer record = {}, line = {};
		struct printer *printer;

		if (!has_usable_format(event.format) || !is_misprinted(event.format))
			continue;
		printer = printer_new(&event, f->machine);
		make_record(f, event.format, 0, &(u64){ 1 }, &record);
		printer_text(printer,
			     &(struct sample){ .record = record.buf, .record_size = record.len }, 0,
			     &line);
		printer_free(printer);
		for (const struct tep_format_field *field = event.format->format.fields; field;
		     field = field->next) {
			__autofree char *label = xasprintf(" %s=", field->name);

			assert_contains(writer_text(&line), label);
		}
		seen++;
	}
	/* Those of TCP's MD5 signatures have %c, where the kernel has them. */
	if (!seen)
		skip();
}

static void every_tracepoint_prints_as_libtraceevent_does(void **state)
{
	const struct fixture *f = *state;
	unsigned int records = 0, failures = 0;

	for (size_t i = 0; i < f->formats.len; i++) {
		unsigned int compared;

		if (!has_usable_format(f->formats.at[i]) || is_misprinted(f->formats.at[i]))
			continue;
		compared = compare_event(f, f->formats.at[i], f->names.at[i]);
		if (!compared)
			print_error("%s does not match\n", f->names.at[i]);
		failures += !compared;
		records += compared;
	}
	print_message("%u records compared\n", records);
	assert_int_equal(failures, 0);
	assert_true(records > 10 * f->formats.len);
}

static bool is_hot(const char *name)
{
	static const char *const patterns[] = {
		"raw_syscalls:*", "syscalls:*",	 "sched:*",  "irq:*",
		"irq_vectors:*",  "timer:*",	 "kmem:*",   "block:*",
		"net:*",	  "workqueue:*", "signal:*", "exceptions:*",
	};

	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
		if (fnmatch(patterns[i], name, 0) == 0)
			return true;
	return false;
}

static bool prints_alike(const struct fixture *f, size_t i, struct machine *replay,
			 struct stored_event *stored)
{
	struct event live = { .full_name = stored->name, .format = f->formats.at[i] };
	__cleanup(writer_free) struct writer record = {}, ours = {}, theirs = {};
	__cleanup(events_free) event_vec events = {};
	__autoerror struct error err = {};
	struct printer *printers[2];
	u64 seed = i + 1;
	bool alike = true;

	if (events_add_stored(replay, stored, &events, &err) < 0)
		fail_msg("%s", err.text);
	printers[0] = printer_new(&live, f->machine);
	printers[1] = printer_new(events.at[0], replay);
	for (int fill = 0; alike && fill < NR_FILLS; fill++) {
		struct sample sample = { &live, .comm = (char[COMM_BYTES]){} };

		make_record(f, live.format, fill, &seed, &record);
		sample.record = record.buf;
		sample.record_size = record.len;
		ours.len = theirs.len = 0;
		printer_text(printers[0], &sample, 0, &ours);
		printer_text(printers[1], &sample, 0, &theirs);
		alike = streq(writer_text(&ours), writer_text(&theirs));
		if (!alike)
			print_error("live: %sstored: %s", ours.buf, theirs.buf);
	}
	printer_free(printers[0]);
	printer_free(printers[1]);
	return alike;
}

static void a_format_from_a_file_prints_as_it_does_live(void **state)
{
	const struct fixture *f = *state;
	__cleanup(stored_free) struct stored file = { xstrdup("file") };
	__cleanup(machine_freep) struct machine *replay = machine_new(NULL);
	unsigned int different = 0;

	/* It is not taken offline, so both have this kernel's names. */
	replay->stored = &file;
	for (size_t i = 0; i < f->formats.len && i < EVENTS_MAX; i++) {
		const struct tep_event *format = f->formats.at[i];
		struct stored_event *stored = stored_add_event(&file);

		stored->name = xstrdup(f->names.at[i]);
		stored->source = xstrdup(stored->name);
		stored->format =
			tracefs_event_file_read(NULL, format->system, format->name, "format", NULL);
		if (stored->format)
			different += !prints_alike(f, i, replay, stored);
	}
	assert_int_equal(different, 0);
}

static void hot_events_are_never_left_to_libtraceevent(void **state)
{
	const struct fixture *f = *state;
	unsigned int compiled = 0, unparsed = 0, slow = 0, hot_and_slow = 0;

	for (size_t i = 0; i < f->formats.len; i++) {
		struct print_steps *steps;

		if (!has_usable_format(f->formats.at[i])) {
			unparsed++;
		} else if ((steps = print_steps_new(f->formats.at[i], f->machine))) {
			print_steps_free(steps);
			compiled++;
		} else {
			slow++;
			hot_and_slow += is_hot(f->names.at[i]);
			if (is_hot(f->names.at[i]))
				print_error("%s is not compiled\n", f->names.at[i]);
		}
	}
	print_message(
		"%zu formats: %u compiled (%.1f%%), %u left to libtraceevent, %u name=value\n",
		f->formats.len, compiled, 100.0 * compiled / f->formats.len, slow, unparsed);
	assert_int_equal(hot_and_slow, 0);
	assert_true(compiled > f->formats.len * 3 / 4);
}

/* Each record is a heap block of its exact size, so the sanitizers see any read beyond it. */
static void print_damaged(struct printer *printer, const struct writer *whole, u64 *seed)
{
	size_t size = random_below(seed, 2) ? whole->len : 1 + random_below(seed, whole->len);
	__autofree char *record = memcpy(xcalloc(size, 1), whole->buf, size);
	struct sample sample = { .record = record, .record_size = size };
	__cleanup(writer_free) struct writer line = {};

	for (int i = 0; i < 3; i++)
		record[random_below(seed, size)] = random_next(seed);
	printer_json_open(printer, &sample, &line);
	printer_text(printer, &sample, 0, &line);
	for (size_t i = 0; i < line.len - 1; i++)
		if ((u8)line.buf[i] < ' ')
			fail_msg("a control character in %s", writer_text(&line));
	assert_int_equal(line.buf[line.len - 1], '\n');
	assert_null(strstr(writer_text(&line), "FAILED TO PARSE"));
}

static void a_damaged_record_of_any_tracepoint_is_one_line(void **state)
{
	const struct fixture *f = *state;
	__cleanup(writer_free) struct writer record = {};
	u64 seed = 1;

	for (size_t i = 0; i < f->formats.len; i++) {
		struct event event = { .full_name = f->names.at[i], .format = f->formats.at[i] };
		struct printer *printer = printer_new(&event, f->machine);

		for (int n = 0; n < 3 * NR_FILLS; n++) {
			make_record(f, event.format, n % NR_FILLS, &seed, &record);
			print_damaged(printer, &record, &seed);
		}
		printer_free(printer);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_libtraceevent_misprints_is_shown_by_field),
		cmocka_unit_test(every_tracepoint_prints_as_libtraceevent_does),
		cmocka_unit_test(hot_events_are_never_left_to_libtraceevent),
		cmocka_unit_test(a_format_from_a_file_prints_as_it_does_live),
		cmocka_unit_test(a_damaged_record_of_any_tracepoint_is_one_line),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
